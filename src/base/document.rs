//! Headings, sentences and tables, which print alike on a terminal and in Markdown.

use super::text::escape_controls;

/// A line in which our own words are kept apart from text that came with a run.
#[derive(Debug, Clone, Default)]
pub struct Line(Vec<Span>);

#[derive(Debug, Clone)]
enum Span {
    Words(String),
    Quoted(String),
}

/// Our own wording, and numbers.
pub fn words(text: impl ToString) -> Line {
    Line::default().words(text)
}

/// Anything read from a file: a name, an id, a message.
pub fn quoted(text: &str) -> Line {
    Line::default().quoted(text)
}

impl Line {
    pub fn words(mut self, text: impl ToString) -> Self {
        self.0.push(Span::Words(text.to_string()));
        self
    }

    pub fn quoted(mut self, text: &str) -> Self {
        self.0.push(Span::Quoted(one_line(text)));
        self
    }

    fn render(&self, quote: impl Fn(&str) -> String) -> String {
        let span = |span: &Span| match span {
            Span::Words(text) => text.clone(),
            Span::Quoted(text) => quote(text),
        };
        self.0.iter().map(span).collect()
    }

    fn plain(&self) -> String {
        self.render(str::to_owned)
    }
}

/// Text that can neither steer a terminal nor pass for another line of the report.
pub fn one_line(text: &str) -> String {
    escape_controls(&text.replace(['\n', '\t', '\u{2028}', '\u{2029}'], " "))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Column {
    Text(&'static str),
    Number(&'static str),
}

impl Column {
    fn title(self) -> &'static str {
        let (Self::Text(title) | Self::Number(title)) = self;
        title
    }
}

#[derive(Debug)]
enum Block {
    Heading(Line),
    List(Vec<Line>),
    Paragraph(Line),
    Table(Vec<Column>, Vec<Vec<Line>>),
}

#[derive(Debug, Default)]
pub struct Document(Vec<Block>);

impl Document {
    pub fn heading(&mut self, line: Line) {
        self.0.push(Block::Heading(line));
    }

    pub fn paragraph(&mut self, line: Line) {
        self.0.push(Block::Paragraph(line));
    }

    /// Adds nothing if there are no items.
    pub fn list(&mut self, items: impl IntoIterator<Item = Line>) {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() {
            self.0.push(Block::List(items));
        }
    }

    /// Adds nothing if there are no rows.
    pub fn table(&mut self, columns: &[Column], rows: impl IntoIterator<Item = Vec<Line>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        if !rows.is_empty() {
            self.0.push(Block::Table(columns.to_vec(), rows));
        }
    }

    pub fn terminal(&self) -> String {
        let block = |block: &Block| match block {
            Block::Heading(line) => {
                let text = line.plain();
                format!("{text}\n{}\n", "=".repeat(text.chars().count().min(100)))
            }
            Block::List(items) => items.iter().map(|item| format!("  {}\n", item.plain())).collect(),
            Block::Paragraph(line) => line.plain() + "\n",
            Block::Table(columns, rows) => aligned_table(columns, rows),
        };
        self.0.iter().map(block).collect::<Vec<_>>().join("\n")
    }

    pub fn markdown(&self) -> String {
        let block = |block: &Block| match block {
            Block::Heading(line) => format!("## {}\n", line.render(code_span)),
            Block::List(items) => items.iter().map(|item| format!("- {}\n", item.render(code_span))).collect(),
            Block::Paragraph(line) => line.render(code_span) + "\n",
            Block::Table(columns, rows) => markdown_table(columns, rows),
        };
        self.0.iter().map(block).collect::<Vec<_>>().join("\n")
    }
}

fn aligned_table(columns: &[Column], rows: &[Vec<Line>]) -> String {
    let mut lines: Vec<Vec<String>> = vec![columns.iter().map(|column| column.title().to_owned()).collect()];
    lines.extend(rows.iter().map(|row| row.iter().map(Line::plain).collect()));
    // One very long name should not push every other row off the screen.
    let width = |index: usize| lines.iter().map(|cells| cells[index].chars().count()).max().unwrap_or(0).min(80);
    let widths: Vec<usize> = (0..columns.len()).map(width).collect();
    let pad = |((cell, column), &width): ((&String, &Column), &usize)| match column {
        Column::Text(_) => format!("  {cell:<width$}"),
        Column::Number(_) => format!("  {cell:>width$}"),
    };
    let line = |cells: &Vec<String>| cells.iter().zip(columns).zip(&widths).map(pad).collect::<String>();
    lines.iter().map(|cells| format!("{}\n", line(cells).trim_end())).collect()
}

fn markdown_table(columns: &[Column], rows: &[Vec<Line>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let rule = |column: &Column| if matches!(column, Column::Number(_)) { "---:" } else { "---" }.to_owned();
    // A pipe ends a cell even inside a code span, and renderers disagree about one after two backslashes.
    let cell = |cell: &Line| cell.render(code_span).replace("\\|", "\\ |").replace('|', "\\|");
    let mut table = line(columns.iter().map(|column| column.title().to_owned()).collect());
    table += &line(columns.iter().map(rule).collect());
    table.extend(rows.iter().map(|row| line(row.iter().map(cell).collect())));
    table
}

/// Backslashes would stop markup, but only a code span also stops bare links, @mentions and #references.
pub fn code_span(text: &str) -> String {
    let text = text.trim();
    if text.is_empty() {
        return String::new();
    }
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let gap = if longest_run > 0 { " " } else { "" };
    format!("{fence}{gap}{text}{gap}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_row(name: &str) -> Document {
        let mut document = Document::default();
        document.table(&[Column::Text("Name"), Column::Number("N")], [vec![quoted(name), words(12)]]);
        document
    }

    #[test]
    fn columns_line_up() {
        assert_eq!(one_row("naïve name").terminal(), "  Name         N\n  naïve name  12\n");
    }

    #[test]
    fn quoted_text_cannot_leave_its_code_span_or_its_cell() {
        for (name, cell) in [
            ("[a](b) @c <i>", "`[a](b) @c <i>`"),
            ("`` <b> `", "``` `` <b> ` ```"),
            ("a|b\\|c", "`a\\|b\\ \\|c`"),
            ("a\n\n# b", "`a  # b`"),
        ] {
            assert_eq!(one_row(name).markdown(), format!("| Name | N |\n| --- | ---: |\n| {cell} | 12 |\n"));
        }
    }
}
