//! Writes HCL blocks and objects, laid out as `terraform fmt` does.

use std::fmt;

pub struct Block {
    header: String,
    /// Names and expressions.
    arguments: Vec<(String, String)>,
    blocks: Vec<Block>,
}

impl Block {
    pub fn new(header: &str) -> Self {
        Self { header: header.to_owned(), arguments: Vec::new(), blocks: Vec::new() }
    }

    /// A dot in the path leads into a nested block.
    pub fn set(&mut self, path: &str, expression: String) {
        let Some((header, rest)) = path.split_once('.') else {
            return self.arguments.push((path.to_owned(), expression));
        };
        let position = self.blocks.iter().position(|block| block.header == header).unwrap_or_else(|| {
            self.blocks.push(Self::new(header));
            self.blocks.len() - 1
        });
        self.blocks[position].set(rest, expression);
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = assignments(&self.arguments);
        lines.extend(self.blocks.iter().map(ToString::to_string));
        write!(f, "{} {}", self.header, enclosed(['{', '}'], &lines))
    }
}

pub fn object(members: &[(String, String)]) -> String {
    enclosed(['{', '}'], &assignments(members))
}

pub fn list(members: &[String]) -> String {
    const MOST_ON_A_LINE: usize = 80;
    let on_one_line = format!("[{}]", members.join(", "));
    if on_one_line.len() <= MOST_ON_A_LINE && !on_one_line.contains('\n') {
        return on_one_line;
    }
    enclosed(['[', ']'], &Vec::from_iter(members.iter().map(|member| format!("{member},"))))
}

/// The equals signs of neighbours stand under each other, unless one takes several lines.
fn assignments(members: &[(String, String)]) -> Vec<String> {
    let is_short = |(_, value): &(String, String)| !value.contains('\n') || value.starts_with("<<");
    let mut lines = Vec::new();
    for neighbours in members.chunk_by(|one, next| is_short(one) && is_short(next)) {
        let width = neighbours.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        lines.extend(neighbours.iter().map(|(name, value)| format!("{name:width$} = {value}")));
    }
    lines
}

fn enclosed([open, close]: [char; 2], members: &[String]) -> String {
    let indented: String = members.iter().flat_map(|member| member.lines()).map(|line| format!("  {line}\n")).collect();
    format!("{open}\n{indented}{close}")
}
