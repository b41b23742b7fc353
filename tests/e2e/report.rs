//! `report`, in a real browser.

use kdump_tests::{Browser, Project, Route, kernel};
use serde_json::json;

const MARKUP: &str = "</script><img src=x onerror=\"document.title='run'\">";

#[test]
fn the_page_works_by_mouse_and_keyboard() {
    let project = Project::new(Route::Clang);
    project.write("k/a.cu", include_str!("../kernels/spill.cu"));
    project.write(
        "k/b&amp;.cu",
        format!("// {MARKUP}\n#include \"<i>.h\"\n{}", kernel("small", "twice(out[1]) + out[2]")),
    );
    project.write("k/<i>.h", "__device__ inline int twice(int x) {\n  return x * x;\n}\n");
    project.kdump("compile k/a.cu --out o").succeeds();
    project.kdump("compile k --out o").succeeds();
    project.kdump("report --out r.html").succeeds().reports("3 kernels");
    let mut page = Browser::open(&project, &project.root.join("r.html"), "");
    let names = |page: &mut Browser| page.texts("#rows a").join(" ");

    assert_eq!(names(&mut page), "heavy light small");
    assert_eq!(page.texts("#rows tr:first-child td")[1..4], ["a", "sm_80", "32"]);
    assert_eq!((page.texts(".span.hit").len(), page.texts(".span.compiled").len()), (1, 1));
    page.press("/ Tab Tab Tab Tab Enter Enter");
    assert!(names(&mut page).ends_with("heavy") && page.texts("[aria-sort=ascending]") == ["Registers"]);
    page.press("/ b & a m p");
    assert_eq!(names(&mut page), "small");

    page.press("ArrowDown Enter");
    page.wait_for("document.querySelectorAll('.pane .line').length > 20");
    assert_eq!(page.evaluate("location.hash"), "#b%26amp%3B/small/sm_80");
    assert!(
        page.texts(".pane:nth-child(1) .line").contains(&format!("1// {MARKUP}"))
            && page.texts("img, .pane i").is_empty()
    );
    let lit =
        |page: &mut Browser| [1, 2, 3, 4].map(|pane| page.texts(&format!(".pane:nth-child({pane}) .lit")).join("\n"));
    page.point_at(".pane:nth-child(1) .line", "x * x");
    let [source, ir, ptx, _] = lit(&mut page);
    assert!(
        source == "2  return x * x;" && ir.contains(" mul ") && !ir.contains("store") && !ptx.contains("st.global"),
        "{source}\n{ir}\n{ptx}"
    );
    page.point_at(".pane:nth-child(2) .line", " mul ");
    assert!(lit(&mut page)[0].contains("twice(out[1])") && page.texts("#origin") == ["k/b&amp;.cu:4  →  k/<i>.h:2"]);
    page.point_at(".pane:nth-child(4) .line", "STG");
    let [source, ir, ptx, sass] = lit(&mut page);
    assert!(source.starts_with("4  out[") && ir.contains("store") && ptx.contains("st.global") && sass.contains("STG"));

    page.press("Home ArrowDown ArrowDown ArrowDown ArrowDown ArrowDown");
    assert!(lit(&mut page)[0] == "5}" && lit(&mut page)[3].contains("EXIT"));
    page.press("ArrowRight ArrowRight");
    assert_eq!(page.texts(".lines:focus .cursor"), ["  ret;"]);
    page.press("Escape");
    page.wait_for("document.activeElement.textContent === 'small'");

    let background = |page: &mut Browser| page.evaluate("getComputedStyle(document.body).backgroundColor");
    let light = background(&mut page);
    page.call(
        "Emulation.setEmulatedMedia",
        json!({ "features": [{ "name": "prefers-color-scheme", "value": "dark" }] }),
    );
    assert_ne!(background(&mut page), light);
    page.evaluate("document.getElementById('theme').click()");
    assert_eq!(background(&mut page), light);
    assert!(
        page.events
            .iter()
            .all(|event| event["params"]["request"]["url"].as_str().is_some_and(|url| url.starts_with("file://"))),
        "{:#?}",
        page.events
    );
    drop(page);

    // A link opens its kernel, and only the lines in view are made.
    let mut page = Browser::open(&project, &project.root.join("r.html"), "#a/heavy/sm_80");
    page.wait_for("document.querySelectorAll('.gutter.spills').length > 0");
    assert!(page.texts(".pane:nth-child(4) .line").len() < 60);
    page.press("ArrowRight ArrowRight ArrowRight End");
    assert!(page.texts(".pane:nth-child(4) .line").contains(&"  NOP;".to_owned()));
}
