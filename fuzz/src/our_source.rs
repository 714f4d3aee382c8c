//! xtask's readings of our own source: no public name, barrier or allocation escapes its check.

#[path = "../../xtask/src/kernel/allocators.rs"]
mod allocators;
#[path = "../../xtask/src/surface/arguments.rs"]
mod arguments;
#[path = "../../xtask/src/surface/header.rs"]
mod header;
#[allow(dead_code, reason = "xtask uses the rest")]
#[path = "../../xtask/src/models/orders.rs"]
mod orders;
#[path = "../../xtask/src/surface/text.rs"]
pub(crate) mod text;

use crate::dice::Dice;

const WORDS: [&str; 28] = [
    "\n",
    "\\\n",
    "/*",
    "*/",
    "\n// ORDER name: ",
    "UNCHECKED (",
    "\nsmp_mb();",
    "\natomic_inc_return(",
    "\nuse ",
    "Ordering::Acquire",
    "kmalloc(",
    "\n#define KS_A",
    "\n#ifndef ",
    "<kslots/",
    "\nstruct ks_a {\n",
    "\nenum ks_a {\n",
    "\n\tint a;\n",
    "/* private: */",
    "\n};\n",
    "\nstatic inline int ks_a(void)",
    "\ntypedef int (*",
    "\n{\n",
    "\n}\n",
    "#[derive(Parser)]",
    "\nmodule_param(",
    "\nmodule_param_named(",
    ");",
    "é",
];

/// Reads the input as a file, before what each reader looks for, and as a comment.
pub fn play(bytes: &[u8]) {
    let dice = Dice::new(bytes);
    let text = dice.text(dice.pick(&[usize::MAX, 4, 12]), &WORDS);
    only_calls_outside_comments_are_found(&text);
    orders_speak_for_their_own_lines(&text);
    public_names_are_listed(&text);
}

fn only_calls_outside_comments_are_found(text: &str) {
    let (line, block) = (text.replace('\n', " "), text.replace("*/", "* /"));
    let source = format!("use a; // {line}\n/* {block} */ smp_mb(kmalloc(Acquire));");
    let last = [source.lines().count()];
    assert!(
        allocators::lines_that_allocate(&source).eq(last),
        "{source}"
    );
    for is_rust in [false, true] {
        assert_eq!(orders::barrier_lines(&source, is_rust), last, "{source}");
        let found = orders::barrier_lines(text, is_rust).into_iter();
        let last = found.chain(allocators::lines_that_allocate(text)).max();
        assert!(last <= Some(text.lines().count()), "{text}");
    }
}

fn orders_speak_for_their_own_lines(source: &str) {
    let mut end = 0;
    for order in orders::comments(source) {
        assert!(end < *order.lines.start(), "{source}");
        assert!(!order.lines.is_empty(), "{source}");
        end = *order.lines.end();
    }
    assert!(end <= source.lines().count(), "{source}");
}

fn public_names_are_listed(text: &str) {
    let lines = [
        header::read_header(text),
        arguments::parser_fields(text),
        arguments::module_parameters(text),
    ];
    for line in lines.into_iter().flatten().flatten() {
        assert!(!line.contains('\n'), "{text}");
    }
    let public = format!("#ifndef _A\n{text}");
    assert_eq!(header::included_through(&public), None, "{text}");
    let internal = format!("/* Include <kslots/a.h>. {text} */\n#ifndef _B");
    assert_eq!(header::included_through(&internal), Some("a.h"), "{text}");

    let comment = text.replace("*/", "* /");
    let source = format!(
        "/*\n{comment} */\n#define KS_A 1\nstruct ks_b {{\n\tint c; /*\n{comment} */\n\tint d;\n}};\n"
    );
    assert_eq!(
        header::read_header(&source).unwrap(),
        ["#define KS_A 1", "struct ks_b { int c; int d; }"],
        "{source}"
    );
    let source = format!("{text}\nmodule_param_named(name, variable, uint, 0444);");
    if let Ok(parameters) = arguments::module_parameters(&source) {
        assert_eq!(parameters.last().unwrap(), "name uint 0444", "{source}");
    }
}
