//! An array's initializer in C: `static const float taps[3] = { 0.25f, 0.5f, 0.25f };`.

use anyhow::{Context, Result, bail, ensure};

use super::{Table, bracketed, line_of, lines_of};

/// None if `text` holds no initializer.
pub fn parse(text: &str) -> Result<Option<Table>> {
    if !text.contains('{') {
        return Ok(None);
    }
    let code = without_comments(text);
    let Some((before, after)) = code.split_once('{') else { return Ok(None) };
    let declaration = before.rsplit(';').next().unwrap_or_default().trim();
    if !declaration.is_empty() && !declaration.ends_with(['=', ']']) {
        return Ok(None);
    }
    let (values, rest) = after.split_once(';').unwrap_or((after, ""));
    if let Some(second) = rest.matches('{').next() {
        bail!("line {} starts a second array; keep one", line_of(&code, second));
    }
    ensure!(values.contains('}'), "it is truncated: a {{ is never closed");

    // The values stay on their lines, for messages.
    let mut array = "\n".repeat(before.matches('\n').count()) + "[";
    for piece in values.split_inclusive([',', '{', '}']) {
        let literal = piece.trim_end_matches([',', '{', '}']).trim_end();
        let digits = literal.trim_end_matches(['f', 'F', 'l', 'L', 'u', 'U']);
        let is_suffixed = digits.ends_with(|c: char| c.is_ascii_digit() || c == '.');
        array += if is_suffixed && !digits.contains(['x', 'X']) { digits } else { literal };
        array += &piece[literal.len()..].replace('{', "[").replace('}', "]");
    }
    let table = bracketed::parse(&array, array.trim())?;

    // C would fill the rest with zeros, but more likely some lines were lost.
    let count = table.shape.iter().product::<usize>();
    let extents =
        declaration.split('[').skip(1).map(|part| part.split(']').next()?.trim().parse().ok());
    if let Some(extents) = extents.collect::<Option<Vec<usize>>>().filter(|all| !all.is_empty()) {
        let declared = extents.into_iter().try_fold(1, usize::checked_mul);
        let declared = declared.context("the array's declared size is too large")?;
        ensure!(declared == count, "the array is declared with {declared} values, but has {count}");
    }
    Ok(Some(table))
}

/// Keeps every line. The preprocessor's count as comments.
fn without_comments(text: &str) -> String {
    let (mut code, mut is_in_comment) = (String::new(), false);
    for mut line in lines_of(text) {
        let start = code.len();
        while !line.is_empty() {
            if is_in_comment {
                let rest = line.split_once("*/").map(|(_, rest)| rest);
                (line, is_in_comment) = (rest.unwrap_or_default(), rest.is_none());
                continue;
            }
            let block = line.split_once("/*").filter(|(before, _)| !before.contains("//"));
            code += block.map_or(line, |(before, _)| before).split("//").next().unwrap_or_default();
            code.push(' ');
            (line, is_in_comment) = (block.map_or("", |(_, rest)| rest), block.is_some());
        }
        if code[start..].trim_start().starts_with(['#', '%', '`']) {
            code.truncate(start);
        }
        code.push('\n');
    }
    code
}
