//! Reads what a program or a module takes, from its source.

use anyhow::{Context, Result, ensure};

use super::text::{between, one_line, without};

/// The fields of the structure that derives clap's `Parser`, with their attributes.
pub fn parser_fields(source: &str) -> Result<Vec<String>> {
    let (_, fields) = between(source, "#[derive(Parser)]", "\n}")
        .and_then(|parser| parser.split_once("{\n"))
        .context("it derives no `Parser`")?;
    let fields = without(fields, "///", "\n");
    Ok(fields.split(",\n").map(one_line).collect())
}

/// Each parameter's name, type and permissions.
pub fn module_parameters(source: &str) -> Result<Vec<String>> {
    let parameter = |rest: &str| {
        let arguments = between(rest, "(", ");").context("a parameter has no end")?;
        let mut arguments: Vec<_> = arguments.split(',').map(str::trim).collect();
        // The variables behind it are the module's own business.
        if rest.starts_with("_named") {
            ensure!(arguments.len() > 1, "a named parameter has no variable");
            arguments.remove(1);
        }
        arguments.retain(|argument| !argument.starts_with('&'));
        Ok(one_line(&arguments.join(" ")))
    };
    let uses = source.split("\nmodule_param").skip(1);
    uses.map(parameter).collect()
}
