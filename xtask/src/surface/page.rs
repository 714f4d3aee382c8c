//! Reads rustdoc's HTML.

use anyhow::{Context, Result};

use super::text::{between, one_line, without};

/// Traits that the compiler implements for its own use, and that come and go with its version.
const UNSTABLE: [&str; 3] = [
    "Freeze for ",
    "UnsafeUnpin for ",
    "StructuralPartialEq for ",
];

/// The file and the name of each item in `all.html`.
pub fn read_index(page: &str) -> Result<Vec<(&str, &str)>> {
    let entries = page.split("<li><a href=\"").skip(1).map(|entry| {
        let file = entry.split('"').next().unwrap_or_default();
        let item = between(entry, ">", "</a>").context("an entry of all.html has no name")?;
        Ok((file, item))
    });
    entries.collect()
}

/// What follows each `pub use` on a module's page.
pub fn read_exports(page: &str) -> impl Iterator<Item = String> {
    let exports = page.split("<code>pub use ").skip(1);
    exports.map(|export| text(export.split("</code>").next().unwrap_or_default()))
}

/// An item's declaration, then its members and implementations.
pub fn read_item(page: &str) -> Result<Vec<String>> {
    let declaration = between(page, "<pre class=\"rust item-decl\">", "</pre>");
    let mut declaration = text(declaration.context("it has no declaration")?);
    if declaration.contains(" trait ") {
        // Its members have sections of their own.
        declaration.truncate(declaration.find(" {").unwrap_or(declaration.len()));
    }
    let mut lines = vec![declaration];
    for part in page.split("<h2 id=\"").skip(1) {
        let title = part.split('"').next().unwrap_or_default();
        if title.starts_with("blanket-") || title.starts_with("deref-") || title == "variants" {
            continue;
        }
        let mut block = None;
        for section in part.split("<section id=\"").skip(1) {
            let header = between(section, "class=\"code-header\">", "</section>");
            let header = text(header.context("a section has no header")?);
            let class = between(section, "class=\"", "\"").unwrap_or_default();
            let is_own = !class.contains("trait-impl");
            if class.starts_with("impl") {
                let is_unstable = UNSTABLE.iter().any(|name| header.contains(name));
                if title != "implementations" && !is_unstable {
                    lines.push(header.clone());
                }
                block = Some(header);
            } else if let Some(block) = &block {
                // A trait's methods are the same for all who implement it, but not its types.
                if is_own || class.starts_with("associatedtype") {
                    lines.push(format!("{block} {{ {header} }}"));
                }
            } else {
                let need = title.split('-').next().unwrap_or_default();
                lines.push(format!("{need} {header}"));
            }
        }
    }
    Ok(lines)
}

/// What a browser shows of some code, less rustdoc's buttons.
fn text(html: &str) -> String {
    let html = without(html, "<summary", "</summary>")
        .replace("<div", " <div")
        .replace("</div>", " ")
        .replace('ⓘ', "");
    let mut text = String::new();
    for (index, piece) in html.split('<').enumerate() {
        let (tag, shown) = match piece.split_once('>') {
            Some(parts) if index > 0 => parts,
            _ => ("", piece),
        };
        // Its `Error` and `Result` would look like the others.
        if tag.contains("::io::") {
            text += "io::";
        }
        text += shown;
    }
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#39;", "'"),
        ("&quot;", "\""),
        ("&amp;", "&"),
    ];
    one_line(
        &entities
            .iter()
            .fold(text, |text, (from, to)| text.replace(from, to)),
    )
}
