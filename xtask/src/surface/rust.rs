//! A library's public items, read from rustdoc's pages.
//!
//! Those are the one account of a crate that stable Rust gives, and unlike the source they show
//! what macros expand to, and which auto traits hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Listing, between, one_line, without};
use crate::util::{cargo, output, target_dir};

/// Traits that the compiler implements for its own use, and that come and go with its version.
const UNSTABLE: [&str; 3] = [
    "Freeze for ",
    "UnsafeUnpin for ",
    "StructuralPartialEq for ",
];

/// Each feature must imply those before it. A line ends with the first one that it needs.
pub fn listing(package: &str, features: &[&str]) -> Result<Listing> {
    let mut needs = BTreeMap::new();
    for feature in [""].iter().chain(features) {
        output(
            cargo()
                .args(["rustdoc", "--lib", "--package", package])
                .args(["--no-default-features", "--features", feature])
                .args(["--", "--cap-lints=allow"]),
        )?;
        for line in read_crate(&package.replace('-', "_"))? {
            needs.entry(line).or_insert(*feature);
        }
    }
    let marked = |(line, feature)| match feature {
        "" => line,
        _ => format!("{line} [{feature}]"),
    };
    Ok(needs.into_iter().map(marked).collect())
}

fn read_crate(name: &str) -> Result<Listing> {
    let dir = target_dir().join("doc").join(name);
    let mut listing = Listing::new();
    let mut modules = BTreeSet::from([""]);
    // The index, not the directory, which keeps the pages of items that are gone.
    let index = main_content(&dir.join("all.html"))?;
    for entry in index.split("<li><a href=\"").skip(1) {
        let file = entry.split('"').next().unwrap_or_default();
        let item = between(entry, ">", "</a>").context("an entry of all.html has no name")?;
        modules.extend(file.match_indices('/').map(|(at, _)| &file[..=at]));
        let lines = read_item(&main_content(&dir.join(file))?)
            .with_context(|| format!("cannot understand rustdoc's {file}"))?;
        listing.extend(lines.iter().map(|line| format!("{name}::{item}: {line}")));
    }
    ensure!(!listing.is_empty(), "rustdoc lists no item of {name}");
    for module in modules {
        let path = format!("{name}/{module}");
        let path = path.trim_end_matches('/').replace('/', "::");
        let page = main_content(&dir.join(module).join("index.html"))?;
        for export in page.split("<code>pub use ").skip(1) {
            let export = export.split("</code>").next().unwrap_or_default();
            listing.insert(format!("{path}: pub use {}", text(export)));
        }
    }
    Ok(listing)
}

fn main_content(path: &Path) -> Result<String> {
    let page = fs::read_to_string(path).with_context(|| format!("no {}", path.display()))?;
    let content = page.split_once("id=\"main-content\"");
    let content = content.with_context(|| format!("cannot understand {}", path.display()))?;
    Ok(content.1.into())
}

/// An item's declaration, then its members and implementations.
fn read_item(page: &str) -> Result<Vec<String>> {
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
