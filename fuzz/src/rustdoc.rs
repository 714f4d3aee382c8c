//! `cargo xtask surface`'s reading of rustdoc's pages: it lists what a browser would show.

#[path = "../../xtask/src/surface/page.rs"]
mod page;

use crate::dice::Dice;
use crate::our_source::text;

const DECLARATION: &str = "<pre class=\"rust item-decl\">";
const HEADER: &str = "<h4 class=\"code-header\">";

const WORDS: [&str; 20] = [
    DECLARATION,
    "</pre>",
    " trait ",
    "<h2 id=\"",
    "<h2 id=\"implementations\">",
    "<h2 id=\"blanket-",
    "<section id=\"a\" class=\"impl\">",
    "<section id=\"a\" class=\"method\">",
    "<section id=\"a\" class=\"associatedtype trait-impl\">",
    HEADER,
    "</section>",
    "Freeze for ",
    "<summary",
    "</summary>",
    "<a title=\"std::io::Error\">",
    "<li><a href=\"",
    "</a>",
    "<code>pub use ",
    "&lt;",
    "é",
];

/// Reads the input as a page, and as the code on one.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let input = dice.text(dice.pick(&[usize::MAX, 4, 12]), &WORDS);

    let method = format!(
        "{DECLARATION}struct A</pre>{input}<h2 id=\"implementations\">\
         <section id=\"a\" class=\"impl\">{HEADER}impl A</section>\
         <section id=\"b\" class=\"method\">{HEADER}fn b()</section>"
    );
    match page::read_item(&method) {
        Ok(lines) => assert_eq!(lines.last().unwrap(), "impl A { fn b() }", "{input}"),
        Err(_) => assert!(input.contains("<section id=\""), "{input}"),
    }
    if let Ok(lines) = page::read_item(&input) {
        assert!(!lines[0].contains('\n'), "{input}");
    }
    let index = format!("{input}<li><a href=\"a.html\">A</a>");
    match page::read_index(&index) {
        Ok(items) => assert_eq!(items.last(), Some(&("a.html", "A")), "{input}"),
        Err(_) => assert!(input.contains("<li><a href=\""), "{input}"),
    }

    let escaped = (input.replace('&', "&amp;"))
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;");
    let module = format!("{input}<code>pub use <a href=\"a\">{escaped}</a></code>");
    let shown = page::read_exports(&module).last();
    assert_eq!(shown, Some(text::one_line(&input)));
}
