//! A function's control flow in Graphviz's DOT language.

use std::collections::BTreeSet;

use super::sources::Sources;
use crate::listing::flow::Flow;
use crate::listing::{Line, own_position};

const MOST_SOURCE_LINES: usize = 6;
const WIDEST: usize = 80;

/// Each loop is a box around its blocks, and the edges that close it are bold.
pub fn render(title: &str, lines: &[Line<'_>], sources: &Sources<'_>, with_code: bool) -> String {
    let flow = Flow::of(lines);
    let mut dot = format!("digraph \"{0}\" {{\n  label=\"{0}\"; labelloc=t; fontname=\"sans-serif\";\n", escape(title));
    dot += "  node [shape=box, fontname=\"monospace\", fontsize=10, style=filled, fillcolor=white];\n";
    for (index, block) in flow.blocks.iter().enumerate() {
        let code: Vec<_> = lines[block.lines.clone()].iter().filter(|line| line.is_code()).collect();
        let (count, name) =
            (code.iter().filter_map(|line| line.instruction()).count(), if index == 0 { "entry" } else { "block" });
        let mut rows =
            vec![format!("{}: {count} instruction{}", block.label.unwrap_or(name), if count == 1 { "" } else { "s" })];
        let places: BTreeSet<_> = code.iter().filter_map(|line| own_position(&line.origin)).collect();
        rows.extend(places.iter().take(MOST_SOURCE_LINES).map(|&place| {
            format!("{}:{}  {}", place.file.rsplit('/').next().unwrap_or_default(), place.line, sources.quote(place))
        }));
        rows.extend(
            (places.len() > MOST_SOURCE_LINES).then(|| format!("and {} more lines", places.len() - MOST_SOURCE_LINES)),
        );
        rows.extend(
            code.iter()
                .filter(|_| with_code)
                .map(|line| format!("    {}", line.text.split_whitespace().collect::<Vec<_>>().join(" "))),
        );
        let cut = |row: &String| {
            if row.chars().count() > WIDEST {
                row.chars().take(WIDEST - 1).chain(['…']).collect()
            } else {
                row.clone()
            }
        };
        dot += &format!(
            "  b{index} [label=\"{}\"];\n",
            rows.iter().map(|row| escape(&cut(row)) + "\\l").collect::<String>()
        );
    }
    for (index, block) in flow.blocks.iter().enumerate() {
        for &next in &block.successors {
            let closes = flow.loops.iter().any(|found| found.header == next && found.blocks.contains(&index));
            dot += &format!("  b{index} -> b{next}{};\n", if closes { " [color=\"#c2410c\", penwidth=2]" } else { "" });
        }
    }
    dot + &clusters(&flow).concat() + "}\n"
}

/// The outermost loops' clusters. The loops are sorted by size, so each is done before the one that holds it.
fn clusters(flow: &Flow<'_>) -> Vec<String> {
    let (mut inner, mut outermost) = (vec![String::new(); flow.loops.len()], Vec::new());
    for (index, found) in flow.loops.iter().enumerate() {
        let own = found.blocks.iter().filter(|&&block| flow.loop_of(block) == Some(index));
        let nodes: String = own.map(|block| format!(" b{block};")).collect();
        let style = "label=\"loop\"; labeljust=l; color=\"#c2410c\"; fontcolor=\"#c2410c\"; bgcolor=\"#c2410c18\";";
        let cluster = format!("  subgraph cluster_loop{index} {{ {style}{nodes}\n{}  }}\n", inner[index]);
        match (index + 1..flow.loops.len()).find(|&outer| flow.loops[outer].blocks.contains(&found.header)) {
            Some(outer) => inner[outer] += &cluster,
            None => outermost.push(cluster),
        }
    }
    outermost
}

/// Graphviz reads entities even in plain strings.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}
