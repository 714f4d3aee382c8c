//! A failed build, in one line.

/// What the compiler's or the linker's messages come down to.
pub(super) fn diagnose(messages: &str) -> String {
    const UNKNOWN: [&str; 5] = [
        "implicit declaration of function ",
        "call to undeclared function ",
        "undefined reference to ",
        "undefined symbol: ",
        "unknown type name ",
    ];
    let mut names = Vec::new();
    for line in messages.lines() {
        let after = UNKNOWN
            .iter()
            .find_map(|start| Some(line.split_once(start)?.1));
        let name = after.and_then(|rest| {
            rest.split(|c: char| !c.is_alphanumeric() && c != '_')
                .find(|word| !word.is_empty())
        });
        let header = line
            .split_once("fatal error: ")
            .and_then(|(_, rest)| rest.split([':', ' ']).next());
        // The shim poisons nothing else.
        let poisoned = line.contains("a poisoned identifier").then_some("asm");
        let name = match name.or(poisoned).or(header
            .map(|header| header.trim_matches('\''))
            .filter(|header| header.ends_with(".h")))
        {
            Some(name) => format!("`{name}`"),
            None => continue,
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    match names.is_empty() {
        true => "it does not compile".into(),
        false => unsupported(&names.join(", ")),
    }
}

pub(super) fn unsupported(what: &str) -> String {
    format!("not defined here, and not supported by the checker: {what}")
}
