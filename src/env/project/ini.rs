//! The dialect of Python's `configparser`, in which `setup.cfg`, `tox.ini` and `entry_points.txt` are written.

use std::collections::BTreeMap;

pub type Section = BTreeMap<String, String>;
pub type Ini = BTreeMap<String, Section>;

/// `None` where `configparser` would refuse the text. The lines of a value are trimmed and joined by newlines.
pub fn parse(text: &str) -> Option<Ini> {
    let mut ini = Ini::new();
    let mut section = None;
    let mut open_key: Option<(&str, usize)> = None;
    for line in text.lines() {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if let Some((key, _)) = open_key.filter(|(_, key_indent)| indent > *key_indent) {
            let value = ini.get_mut(section?)?.get_mut(key)?;
            value.push_str(if value.is_empty() { "" } else { "\n" });
            value.push_str(content);
        } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            ini.insert(name.to_owned(), Section::new()).is_none().then_some(())?;
            (section, open_key) = (Some(name), None);
        } else {
            let (key, value) = content.split_once(['=', ':'])?;
            ini.get_mut(section?)?.insert(key.trim().to_owned(), value.trim().to_owned()).is_none().then_some(())?;
            open_key = Some((key.trim(), indent));
        }
    }
    Some(ini)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indented_lines_continue_a_value() {
        let ini = parse("[a]\nlist =\n\tx=1\n  # note\n\n  [y]\nplain: 2\n").unwrap();
        assert_eq!((ini["a"]["list"].as_str(), ini["a"]["plain"].as_str()), ("x=1\n[y]", "2"));
    }

    #[test]
    fn refuses_what_python_refuses() {
        for text in ["key = 1", "[a]\nno value", "[a]\n[a]", "[a]\nk=1\nk=2"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
