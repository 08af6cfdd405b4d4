//! The structure of imports: no cycles, and the order of the library's layers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A path from the root of a crate, to a module or to a name in one.
type ModulePath = Vec<String>;
/// For each module, the paths that it imports.
type Imports = BTreeMap<ModulePath, Vec<ModulePath>>;
/// For each module, the modules that define what it imports.
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

/// The library's modules that any layer may import, and that import no layer.
const SHARED_MODULES: [&str; 3] = ["diagnostic", "random", "text"];

/// Reads each module's source, without its comments and its tests.
fn read_sources(directory: &Path, parent: &[String], sources: &mut BTreeMap<ModulePath, String>) {
    for entry in directory.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let mut module = parent.to_vec();
        match path.file_stem().unwrap().to_str().unwrap() {
            "tests" => continue,
            "mod" | "lib" | "main" => {}
            name => module.push(name.to_owned()),
        }
        if path.is_dir() {
            read_sources(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(path).unwrap();
            let lines = text.lines().take_while(|&line| line != "mod tests {");
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            sources
                .entry(module)
                .or_default()
                .extend(code.flat_map(|line| [line, "\n"]));
        }
    }
}

/// The paths of a `use` tree, with its braces expanded.
fn expand_use_tree(tree: &str) -> Vec<ModulePath> {
    let mut paths = Vec::new();
    let mut prefixes = vec![ModulePath::new()];
    let mut path = ModulePath::new();
    for part in tree.split_inclusive(['{', '}', ',']).chain([","]) {
        let words = part.split(|it: char| !it.is_alphanumeric() && it != '_');
        path.extend(words.filter(|word| !word.is_empty()).map(String::from));
        if part.ends_with('{') {
            prefixes.push(path.clone());
        } else if part.ends_with(['}', ',']) {
            if Some(&path) != prefixes.last() {
                paths.push(path);
            }
            prefixes.truncate(prefixes.len() - usize::from(part.ends_with('}')));
            path = prefixes.last().unwrap().clone();
        }
    }
    paths
}

/// The trees of the `use` statements in `source`, and the `crate::` paths in its other code.
fn list_use_trees(source: &str) -> Vec<&str> {
    let mut trees = Vec::new();
    for statement in source.split(';') {
        let is_keyword = |&(offset, _): &(usize, &str)| {
            offset == 0
                || statement[..offset].ends_with("\n")
                || statement[..offset].ends_with("pub ")
                || statement[..offset].ends_with(") ")
                || statement[..offset].ends_with("  ")
        };
        if let Some((offset, keyword)) = statement.match_indices("use ").find(is_keyword) {
            trees.push(&statement[offset + keyword.len()..]);
            continue;
        }
        for (offset, _) in statement.match_indices("crate::") {
            let mut parts =
                statement[offset..].split(|it: char| !it.is_alphanumeric() && !"_:".contains(it));
            trees.extend(
                parts
                    .next()
                    .filter(|_| !statement[..offset].ends_with("(in ")),
            );
        }
    }
    trees
}

fn parse_imports(sources: &BTreeMap<ModulePath, String>) -> Imports {
    let make_absolute = |module: &[String], path: ModulePath| match path[0].as_str() {
        "crate" => Some(path[1..].to_vec()),
        "super" => {
            let depth = path.iter().take_while(|&word| word == "super").count();
            Some([&module[..module.len() - depth], &path[depth..]].concat())
        }
        _ => sources
            .contains_key(&[module, &path[..1]].concat())
            .then(|| [module, &path].concat()),
    };
    let mut imports = Imports::new();
    for (module, source) in sources {
        let paths = list_use_trees(source).into_iter().flat_map(expand_use_tree);
        imports.insert(
            module.clone(),
            paths
                .filter_map(|path| make_absolute(module, path))
                .collect(),
        );
    }
    imports
}

/// The module that defines the name at `path`. Re-exports are followed.
fn find_origin(path: &[String], imports: &Imports) -> ModulePath {
    let is_module = |&length: &usize| imports.contains_key(&path[..length]);
    let (module, names) = path.split_at((0..=path.len()).rfind(is_module).unwrap());
    let is_reexport =
        |other: &&ModulePath| other.last() == names.first() && !path.starts_with(other);
    match imports[module].iter().find(is_reexport) {
        Some(other) => find_origin(other, imports),
        None => module.to_vec(),
    }
}

/// The imports between modules, except those between a module and its own descendants.
fn build_graph(sources: &BTreeMap<ModulePath, String>) -> Graph {
    let imports = parse_imports(sources);
    let mut graph = Graph::new();
    for (module, paths) in &imports {
        let origins = paths.iter().map(|path| find_origin(path, &imports));
        let unrelated =
            origins.filter(|origin| !origin.starts_with(module) && !module.starts_with(origin));
        graph.insert(module.clone(), unrelated.collect());
    }
    graph
}

fn read_graph(directory: &str) -> Graph {
    let mut sources = BTreeMap::new();
    read_sources(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join(directory),
        &[],
        &mut sources,
    );
    assert!(
        parse_imports(&sources)
            .values()
            .any(|paths| !paths.is_empty()),
        "{directory}"
    );
    build_graph(&sources)
}

/// For each module in a cycle, the shortest one through it and through later modules only.
fn find_cycles(graph: &Graph) -> Vec<String> {
    let find_cycle = |start: &ModulePath| {
        let mut visited = BTreeSet::new();
        let mut routes = std::collections::VecDeque::from([vec![start]]);
        while let Some(route) = routes.pop_front() {
            for next in &graph[route[route.len() - 1]] {
                if next == start {
                    let names: Vec<_> = route
                        .iter()
                        .chain([&start])
                        .map(|it| it.join("::"))
                        .collect();
                    return Some(names.join(" -> "));
                }
                if next > start && visited.insert(next) {
                    routes.push_back([&route[..], &[next]].concat());
                }
            }
        }
        None
    };
    graph.keys().filter_map(find_cycle).collect()
}

#[test]
fn a_cycle_is_found_through_reexports_and_inline_paths() {
    let sources = [
        ("", "mod a;\npub use {a::A, b::B};"),
        ("a", "use std::fmt;\nuse crate::{B, Result};"),
        ("b", "fn create() { crate::c::C::new(); }"),
        ("c", "use super::{A};"),
    ];
    let sources = sources.map(|(name, source)| {
        (
            name.split_whitespace().map(String::from).collect(),
            source.to_owned(),
        )
    });
    assert_eq!(
        find_cycles(&build_graph(&sources.into())),
        ["a -> b -> c -> a"]
    );
}

#[test]
fn imports_have_no_cycle() {
    let mut cycles = Vec::new();
    for directory in [
        "src",
        "../python/src",
        "../shaders/src",
        "../web/page/src",
        "../web/worker/src",
        "../web/protocol/src",
        "../xtask/src",
    ] {
        let found = find_cycles(&read_graph(directory));
        cycles.extend(
            found
                .into_iter()
                .map(|cycle| format!("{directory}: {cycle}")),
        );
    }
    assert!(cycles.is_empty(), "{cycles:#?}");
}

/// The order is the one that the crate's documentation states.
#[test]
fn each_layer_imports_only_from_those_before_it() {
    let (_, documentation) = include_str!("../crate/src/lib.rs")
        .split_once("Data moves one way")
        .unwrap();
    let (sentence, _) = documentation.split_once('.').unwrap();
    let layers: Vec<_> = sentence
        .split('`')
        .skip(1)
        .step_by(2)
        .chain(["cli"])
        .collect();
    let get_rank = |module: &ModulePath| {
        let name = module[0].as_str();
        let rank = layers.iter().position(|&layer| layer == name);
        assert!(
            rank.is_some() || SHARED_MODULES.contains(&name),
            "{name} is in no layer"
        );
        rank
    };
    let mut violations = Vec::new();
    for (module, origins) in &read_graph("src") {
        let later = origins
            .iter()
            .filter(|origin| get_rank(origin) > get_rank(module));
        violations.extend(
            later.map(|origin| format!("{} imports {}", module.join("::"), origin.join("::"))),
        );
    }
    assert!(violations.is_empty(), "{violations:#?}");
}
