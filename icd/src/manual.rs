//! The man page, made from the command's definition and the table of settings, so that it cannot fall behind either.

use std::io::{self, Write};

use clap::Command;
use roff::{Inline, Roff, bold, italic, roman};

const SETTINGS: &str = include_str!("../../docs/settings.md");

pub fn write(command: Command, out: &mut impl Write) -> io::Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let (name, summary, page) = (command.get_name(), text(command.get_about()), &mut Roff::new());
    page.control("TH", [&name.to_uppercase(), "1", r#""""#, command.render_version().trim()]);
    page.control("ad", ["l"]).control("nh", []);
    page.control("SH", ["NAME"]).text([roman(format!("{name} - {summary}"))]);
    page.control("SH", ["SYNOPSIS"]).text([bold(usage(&command))]).control("br", []);
    page.text([bold(format!("{name} [COMMAND] --help")), Inline::LineBreak, bold(format!("{name} --version"))]);
    page.control("SH", ["DESCRIPTION"]);
    paragraphs(page, text(command.get_long_about()).trim_start_matches(&summary).trim());
    page.control("SH", ["COMMANDS"]);
    subcommands(page, &command);
    page.control("SH", ["ENVIRONMENT"]);
    settings(page);
    page.control("SH", ["SEE ALSO"]).text([bold("clinfo"), roman("(1), "), bold("libOpenCL"), roman("(7)")]);
    page.to_writer(out)
}

fn subcommands(page: &mut Roff, parent: &Command) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        page.control("PP", []).text([bold(usage(command))]).control("RS", []);
        paragraphs(page, &text(command.get_long_about().or(command.get_about())));
        arguments(page, command);
        subcommands(page, command);
        page.control("RE", []);
    }
}

fn arguments(page: &mut Roff, command: &Command) {
    for argument in command.get_arguments().filter(|argument| argument.get_id() != "help") {
        let default = argument.get_default_values().first().map(|value| format!(" (default: {})", value.display()));
        page.control("TP", []).text([bold(argument.to_string())]);
        page.text(styled(&(text(argument.get_help()) + &default.unwrap_or_default())));
    }
}

fn settings(page: &mut Roff) {
    for row in SETTINGS.lines().filter(|line| line.starts_with("| `AMDOCL_")) {
        if let [name, default, meaning] = row.trim_matches(['|', ' ']).split(" | ").collect::<Vec<_>>()[..] {
            page.control("TP", []).text(styled(name));
            page.text([styled(meaning), vec![Inline::LineBreak, italic("Default: ")], styled(default)].concat());
        }
    }
}

fn paragraphs(page: &mut Roff, text: &str) {
    for paragraph in text.split("\n\n") {
        page.text(styled(paragraph)).control("PP", []);
    }
}

fn usage(command: &Command) -> String {
    command.clone().render_usage().to_string().replace("Usage: ", "")
}

fn text(help: Option<impl ToString>) -> String {
    help.map(|help| help.to_string()).unwrap_or_default()
}

/// What stands between backticks is bold.
fn styled(text: &str) -> Vec<Inline> {
    text.split('`').enumerate().map(|(index, part)| if index % 2 == 1 { bold(part) } else { roman(part) }).collect()
}
