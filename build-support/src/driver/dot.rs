//! A function's control flow in Graphviz's DOT language.

use std::collections::BTreeSet;

use crate::model::flow::Flow;
use crate::model::listing::{Line, own_position};
use crate::model::sources::Sources;

/// How many source lines a block's node quotes at most.
const MOST_SOURCE_LINES: usize = 6;
/// How many characters a row in a node has at most.
const WIDEST_ROW: usize = 80;

const NODE_STYLE: &str = "shape=box, fontname=\"monospace\", fontsize=10, style=filled, fillcolor=white";
const BACK_EDGE_STYLE: &str = "color=\"#c2410c\", penwidth=2";
const LOOP_STYLE: &str =
    "label=\"loop\"; labeljust=l; color=\"#c2410c\"; fontcolor=\"#c2410c\"; bgcolor=\"#c2410c18\";";

/// Draws each block as a node that quotes its source lines and, if `with_code` is set, its instructions.
///
/// Each loop is a box around its blocks, and the edges that close it are bold.
pub fn render(title: &str, lines: &[Line<'_>], sources: &Sources<'_>, with_code: bool) -> String {
    let flow = Flow::of(lines);
    let title = escape(title);
    let mut dot = format!("digraph \"{title}\" {{\n  label=\"{title}\"; labelloc=t; fontname=\"sans-serif\";\n");
    dot += &format!("  node [{NODE_STYLE}];\n");
    for (index, block) in flow.blocks.iter().enumerate() {
        let code: Vec<_> = lines[block.lines.clone()].iter().filter(|line| line.is_code()).collect();
        let name = block.label.unwrap_or(if index == 0 { "entry" } else { "block" });
        let mut rows = vec![heading_row(name, &code)];
        rows.extend(source_rows(&code, sources));
        if with_code {
            rows.extend(code.iter().map(|line| code_row(line)));
        }
        dot += &node(index, &rows);
    }
    dot += &edges(&flow);
    dot += &loop_clusters(&flow);
    dot + "}\n"
}

fn heading_row(name: &str, code: &[&Line<'_>]) -> String {
    match code.iter().filter(|line| line.instruction().is_some()).count() {
        1 => format!("{name}: 1 instruction"),
        count => format!("{name}: {count} instructions"),
    }
}

fn source_rows(code: &[&Line<'_>], sources: &Sources<'_>) -> Vec<String> {
    let positions: BTreeSet<_> = code.iter().filter_map(|line| own_position(&line.origin)).collect();
    let mut rows = Vec::new();
    for position in positions.iter().take(MOST_SOURCE_LINES) {
        let file_name = position.file.rsplit('/').next().unwrap_or_default();
        rows.push(format!("{file_name}:{}  {}", position.line, sources.quote(position)));
    }
    if positions.len() > MOST_SOURCE_LINES {
        rows.push(format!("and {} more lines", positions.len() - MOST_SOURCE_LINES));
    }
    rows
}

fn code_row(line: &Line<'_>) -> String {
    let words: Vec<_> = line.text.split_whitespace().collect();
    format!("    {}", words.join(" "))
}

fn node(block: usize, rows: &[String]) -> String {
    let mut label = String::new();
    for row in rows {
        label += &escape(&shortened(row));
        // This ends a row, and aligns it to the left.
        label += "\\l";
    }
    format!("  b{block} [label=\"{label}\"];\n")
}

fn shortened(row: &str) -> String {
    if row.chars().count() <= WIDEST_ROW {
        return row.to_owned();
    }
    row.chars().take(WIDEST_ROW - 1).chain(['…']).collect()
}

fn edges(flow: &Flow<'_>) -> String {
    let mut edges = String::new();
    for (from, block) in flow.blocks.iter().enumerate() {
        for &to in &block.successors {
            let closes_loop = flow.loops.iter().any(|found| found.header == to && found.blocks.contains(&from));
            if closes_loop {
                edges += &format!("  b{from} -> b{to} [{BACK_EDGE_STYLE}];\n");
            } else {
                edges += &format!("  b{from} -> b{to};\n");
            }
        }
    }
    edges
}

/// A cluster for each loop, nested as the loops are. They are sorted by size, so each is done before the one around it.
fn loop_clusters(flow: &Flow<'_>) -> String {
    let mut outermost = String::new();
    let mut nested = vec![String::new(); flow.loops.len()];
    for (index, found) in flow.loops.iter().enumerate() {
        let nodes: String = flow.own_blocks(index).map(|block| format!(" b{block};")).collect();
        let cluster = format!("  subgraph cluster_loop{index} {{ {LOOP_STYLE}{nodes}\n{}  }}\n", nested[index]);
        match (index + 1..flow.loops.len()).find(|&outer| flow.loops[outer].blocks.contains(&found.header)) {
            Some(outer) => nested[outer] += &cluster,
            None => outermost += &cluster,
        }
    }
    outermost
}

/// Escapes text for a quoted string. That includes `&`, because Graphviz reads HTML entities even there.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}

#[cfg(test)]
#[test]
fn a_loop_has_a_box_and_a_bold_edge() {
    let ptx = ".entry k()\n{\n.loc 1 1 0\nL:\n@%p bra L;\nret;\n}\n.file 1 \"src/k.cu\"\n";
    let lines = crate::vendors::nvidia::ptx_listing::read(ptx).kernel_lines("k");
    let dot = render("k", &lines, &Sources::new(|_| Some("while (a && b);".to_owned())), false);
    assert!(dot.contains("b0 [label=\"L: 1 instruction\\lk.cu:1  while (a &amp;&amp; b);\\l\"];"), "{dot}");
    assert!(dot.contains(&format!("b0 -> b0 [{BACK_EDGE_STYLE}];\n  b0 -> b1;\n")), "{dot}");
    assert!(dot.contains(&format!("{LOOP_STYLE} b0;\n")), "{dot}");
}
