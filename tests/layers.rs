//! Holds the sources to the tables in `docs/architecture.md`.

use std::{collections::BTreeSet, fs, path::Path};

const PAGE: &str = include_str!("../docs/architecture.md");

/// The layers down to this one name only what the crate's root exports.
const LAST_OUTSIDER: &str = "http";

/// For each row of the table about `folder`, the modules that it names.
fn table(folder: &str) -> Vec<Vec<&'static str>> {
    let heading = format!("| In `{folder}/` |");
    let lines = PAGE.lines().skip_while(|line| !line.starts_with(&heading)).skip(2);
    let first_cells = lines.map_while(|line| line.strip_prefix('|')?.split('|').next());
    first_cells.map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()
}

/// Each source file below `folder`, as its module's path from there, with its text.
fn sources(folder: &str) -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let (mut unread, mut files) = (vec![root.clone()], Vec::new());
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(&root).unwrap().with_extension("");
            let name = name.to_str().unwrap().replace('\\', "/");
            let module = name.strip_suffix("/mod").unwrap_or(&name);
            files.push((module.to_owned(), fs::read_to_string(&path).unwrap()));
        }
    }
    files
}

/// The row and the name of the innermost listed module that `path` is in.
fn layer_of(table: &[Vec<&'static str>], path: &str) -> Option<(usize, &'static str)> {
    let rows = table.iter().enumerate();
    let layers = rows.flat_map(|(row, names)| names.iter().map(move |&name| (row, name)));
    let around = layers.filter(|(_, name)| Path::new(path).starts_with(name));
    around.max_by_key(|(_, name)| name.len())
}

/// The paths that `text` names through `crate` or `super`, in a `use` or anywhere else.
fn imports(module: &str, text: &str) -> Vec<String> {
    let code: String = text.lines().flat_map(|line| line.split("//").next()).collect();
    // Unit tests come last, and their `super` is the file itself.
    let code = code.split("mod tests {").next().unwrap_or_default();
    let mut paths = Vec::new();
    for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if !code[..start].ends_with("::") {
            read_tree(&mut &code[start..], module.to_owned(), &mut paths);
        }
    }
    paths
}

/// Takes from `code` one path, or the tree of a `use`, that goes on from `path`.
fn read_tree(code: &mut &str, mut path: String, paths: &mut Vec<String>) {
    let skip = |code: &mut &str, mark| {
        code.trim_start().strip_prefix(mark).map(|rest| *code = rest.trim_start()).is_some()
    };
    while !skip(code, "{") {
        let end = code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(code.len());
        match &code[..end] {
            "crate" => path.clear(),
            "super" => path.truncate(path.rfind('/').unwrap_or(0)),
            name if path.is_empty() => path = name.to_owned(),
            name => path = format!("{path}/{name}"),
        }
        *code = &code[end..];
        if !skip(code, "::") {
            return paths.push(path);
        }
    }
    while !skip(code, "}") {
        read_tree(code, path.clone(), paths);
        // Past a `*` or an `as`.
        *code = &code[code.find([',', '}']).unwrap()..];
        skip(code, ",");
    }
}

/// What is wrong with each import of `module` that breaks the order.
fn faults(module: &str, text: &str) -> Vec<String> {
    let table = table("src");
    let Some((row, own)) = layer_of(&table, module) else { return Vec::new() };
    let outsiders = layer_of(&table, LAST_OUTSIDER).unwrap().0;
    let exports = imports("", include_str!("../src/lib.rs"));
    let fault = |path: String| {
        let (first, direct) = (path.split('/').next()?, layer_of(&table, &path));
        let exported = || exports.iter().find(|export| Path::new(export).ends_with(first));
        let why = match direct.or_else(|| layer_of(&table, exported()?)) {
            None => "is in no layer",
            Some((_, layer)) if layer == own => return None,
            Some((other, _)) if other <= row => "is not below it",
            Some((other, _)) if row <= outsiders && other > outsiders && direct.is_some() => {
                "is not the public API"
            }
            Some(_) => return None,
        };
        Some(format!("{module} imports {path}, which {why}"))
    };
    imports(module, text).into_iter().filter_map(fault).collect()
}

#[test]
fn imports_point_down_the_table() {
    // The binary is a crate of its own, so the compiler holds it to the public API.
    let library = sources("src").into_iter().filter(|(module, _)| !module.starts_with("bin/"));
    let faults: Vec<_> = library.flat_map(|(module, text)| faults(&module, &text)).collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_tables_name_every_module_and_no_other() {
    for (folder, root) in [("src", "lib"), ("src/store/sql", "mod")] {
        let (table, mut found) = (table(folder), BTreeSet::new());
        for (module, _) in sources(folder).iter().filter(|(module, _)| module != root) {
            let layer = layer_of(&table, module);
            found.insert(layer.unwrap_or_else(|| panic!("the page lacks {folder}/{module}")).1);
        }
        assert_eq!(found, table.into_iter().flatten().collect(), "in {folder}");
    }
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    for (module, text) in [
        ("job/id", "use crate::{error::{Error, ErrorKind}, queue::Queue};"),
        ("job/id", "fn f(queue: &crate::Queue) {}"),
        ("job", "use super::queue;"),
        ("store/memory/desk", "macro_rules! m { () => { $crate::store::sql::Sql } }"),
        ("tube", "use crate::track::Jobs;"),
        ("metrics", "use crate::queue::Queue;"),
    ] {
        assert_eq!(faults(module, text).len(), 1, "{text}");
    }
    let harmless = "/// [`crate::Queue`]\nmod tests { use super::*; }";
    assert_eq!(faults("job", harmless), [""; 0]);
}
