//! Splitting rustc's assembly into one small, canonical module per entry.
//!
//! A driver compiles a whole module when it loads it, so each entry gets its own, with just the
//! functions and data that it reaches. Mangled names hold hashes of the machine's paths, and labels
//! hold their function's position in the file; both are numbered afresh in order of use.

use std::collections::HashMap;

use crate::{Error, Ptx};

/// What `firnace_kernels` leaves in an entry's body, since Rust has no launch-bounds attribute.
const BOUNDS_MARKER: &str = "// firnace-bounds ";

/// The one comment that is kept: a host reads it in a baked kernel.
const LAYOUT_MARKER: &str = "// firnace-layout ";

/// Prefixes of the names that LLVM numbers through the whole file, though they are local.
const NUMBERED_LOCALS: [&str; 3] = ["$L", "__local_depot", "prototype_"];

/// The classes of LLVM's numbered registers, and shorter names for them. That saves an eighth of the text.
const REGISTERS: [(&str, &str); 4] = [("%r", "r"), ("%rs", "s"), ("%rd", "d"), ("%p", "p")];

/// A top-level declaration or definition, without comments or padding.
#[derive(Default)]
struct Item {
    /// Everything before a function's body; all of any other item.
    head: String,
    body: String,
    bounds: String,
}

impl Item {
    fn has(&self, directive: &str) -> bool {
        self.head.split_ascii_whitespace().any(|word| word == directive)
    }

    /// The first identifier after any list of return values.
    fn name(&self) -> &str {
        let mut depth = 0;
        let name = tokens(&self.head).find(|token| {
            depth += nesting(token, '(', ')');
            depth == 0 && is_identifier(token)
        });
        name.unwrap_or_default()
    }

    /// Whether a host or the driver may look it up by name.
    fn is_public(&self) -> bool {
        let is_mangled = self.name().starts_with("_ZN") || self.name().starts_with("_R");
        self.has(".entry") || self.has(".extern") || (self.has(".visible") && !is_mangled)
    }
}

pub(crate) fn by_entry(assembly: &str) -> Result<Ptx, Error> {
    let (preamble, items) = parse(assembly)?;
    // A definition follows its forward declaration, and so replaces it here.
    let by_name: HashMap<_, _> = items.iter().map(|item| (item.name(), item)).collect();
    let mut ptx = Ptx::default();
    for entry in items.iter().filter(|item| item.has(".entry") && !item.body.is_empty()) {
        let mut used = Vec::new();
        collect_used(entry, &mut by_name.clone(), &mut used);
        ptx.modules.insert(entry.name().to_owned(), preamble.clone() + &write_items(&used));
    }
    if ptx.modules.is_empty() {
        return Err(Error::new(
            "the crate has no kernel: declare one with `firnace_kernels::kernels!`, or turn on the \
             feature that it is behind",
        ));
    }
    Ok(ptx)
}

/// The directives that open every module, and the items.
fn parse(assembly: &str) -> Result<(String, Vec<Item>), Error> {
    let (mut preamble, mut items) = (String::new(), Vec::new());
    let (mut item, mut depth) = (Item::default(), 0);
    for line in assembly.lines() {
        if let Some(numbers) = line.trim().strip_prefix(BOUNDS_MARKER) {
            item.bounds = launch_bounds(numbers)?;
        }
        if line.trim().starts_with(LAYOUT_MARKER) {
            item.body.extend([line.trim(), "\n"]);
        }
        let code = line.split("//").next().unwrap_or_default();
        let code = code.split_ascii_whitespace().collect::<Vec<_>>().join(" ").replace(", ", ",");
        if code.is_empty() {
            continue;
        }
        if [".version ", ".target ", ".address_size "].iter().any(|word| code.starts_with(word)) {
            preamble.extend([&code, "\n"]);
            continue;
        }
        let in_body = !item.body.is_empty() || (depth == 0 && code.starts_with('{'));
        if in_body { &mut item.body } else { &mut item.head }.extend([&code, "\n"]);
        depth += nesting(&code, '{', '}');
        if depth == 0 && (in_body || code.ends_with(';')) {
            items.push(std::mem::take(&mut item));
        }
    }
    if !item.head.is_empty() {
        return Err(Error::new(format!("the PTX ends inside `{}`", item.name())));
    }
    Ok((preamble, items))
}

fn launch_bounds(numbers: &str) -> Result<String, Error> {
    match numbers.split(' ').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
        Ok([threads @ 1..=1024, resident @ (1..)]) => {
            Ok(format!(".maxntid {threads},1,1\n.minnctapersm {resident}\n"))
        }
        _ => Err(Error::new(format!(
            "a kernel needs 1 to 1024 threads and at least 1 resident block, not `{numbers}`"
        ))),
    }
}

/// Appends what `item` reaches among the `unseen`, each after what it uses, and then `item`.
fn collect_used<'a>(
    item: &'a Item,
    unseen: &mut HashMap<&str, &'a Item>,
    used: &mut Vec<&'a Item>,
) {
    unseen.remove(item.name());
    for token in tokens(&item.head).chain(tokens(&item.body)).filter(|token| is_identifier(token)) {
        if let Some(other) = unseen.remove(token) {
            collect_used(other, unseen, used);
        }
    }
    used.push(item);
}

fn write_items(items: &[&Item]) -> String {
    let mut text = String::new();
    // Functions may call each other in a circle, so all are declared first.
    for function in items.iter().filter(|item| item.has(".func") && !item.body.is_empty()) {
        text.extend([function.head.trim_end(), ";\n"]);
    }
    for item in items {
        let bounds = if item.has(".entry") { &item.bounds } else { "" };
        text.extend([&item.head, bounds, &item.body]);
    }
    rename(&text, items)
}

fn rename(text: &str, items: &[&Item]) -> String {
    let private: Vec<_> =
        items.iter().filter(|item| !item.is_public()).map(|item| item.name()).collect();
    let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let is_free = |short: &str| items.iter().all(|item| &item.name()[..stem(item.name())] != short);
    let registers: HashMap<_, _> =
        REGISTERS.into_iter().filter(|(_, short)| is_free(short)).collect();
    let mut locals = HashMap::new();
    let mut renamed = String::with_capacity(text.len());
    for token in tokens(text) {
        // A function's parameters are called NAME_param_0 and so on.
        let owner = token.rsplit_once("_param_").filter(|(_, index)| index.parse::<u32>().is_ok());
        let symbol = owner.map_or(token, |(function, _)| function);
        if let Some(number) = private.iter().position(|&name| name == symbol) {
            renamed += &format!("$S{number}{}", &token[symbol.len()..]);
        } else if let Some(prefix) =
            NUMBERED_LOCALS.iter().find(|prefix| token.starts_with(*prefix))
            && !items.iter().any(|item| item.name() == symbol)
        {
            let next = locals.len();
            renamed += &format!("{prefix}{}", locals.entry(token).or_insert(next));
        } else if let Some(short) = registers.get(&token[..stem(token)]) {
            renamed.extend([short, &token[stem(token)..]]);
        } else {
            renamed += token;
        }
    }
    renamed
}

/// Cuts text into words (names, registers, numbers, opcodes) and the single characters between.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
        let word = text.find(|c| !is_in_word(c)).unwrap_or(text.len());
        let (token, rest) = text.split_at(word.max(text.chars().next()?.len_utf8()));
        text = rest;
        Some(token)
    })
}

fn is_identifier(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '$')
}

fn nesting(text: &str, open: char, close: char) -> isize {
    text.matches(open).count() as isize - text.matches(close).count() as isize
}

#[cfg(test)]
mod tests;
