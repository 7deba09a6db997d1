//! Enforces the dependency rules of docs/architecture.md on the source files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A module imports only from later rows.
const CRATE_LAYERS: &[&[&str]] = &[
    &["cli"],
    &["transport"],
    &["acp"],
    &["session"],
    &["recording", "permissions"],
    &["engine", "process", "workspace", "storage"],
    &["profile", "emulator"],
    &["secrets"],
    &["types", "os"],
];

const ENGINE_LAYERS: &[&[&str]] = &[
    &["turn"],
    &["driver"],
    &["interaction"],
    &["keys"],
    &["output"],
    &["transcript", "tool_state"],
    &["detect"],
    &["input", "effect"],
    &["event", "trace", "timeouts"],
];

/// A module path without `crate`, such as `["engine", "keys"]`.
type ModulePath = Vec<String>;

/// The source code of each module, without comments and unit tests.
static SOURCES: LazyLock<BTreeMap<ModulePath, String>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap()));
    let mut sources = BTreeMap::new();
    for file in glob::glob(&pattern).unwrap().flatten() {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let mut module = Vec::from_iter(relative.iter().map(|name| name.display().to_string()));
        module.pop_if(|name| name == "mod" || name == "lib");
        if module.last().is_some_and(|name| name == "tests" || name == "main") {
            continue;
        }
        let text = fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
        sources.insert(module, Vec::from_iter(lines).join("\n"));
    }
    sources
});

/// Each pair of a module and another module that it imports from.
static DEPENDENCIES: LazyLock<BTreeSet<(ModulePath, ModulePath)>> = LazyLock::new(|| {
    let path_regex = Regex::new(r"\b((?:crate|super)(?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
    let definitions = index_definitions();
    let mut dependencies = BTreeSet::new();
    for (module, code) in SOURCES.iter() {
        for captures in path_regex.captures_iter(code) {
            let items = captures.get(2).map_or("", |items| items.as_str());
            for item in items.split(',') {
                let path = format!("{}::{}", &captures[1], item.trim());
                dependencies.extend(
                    resolve_path(module, &path, &definitions)
                        .map(|target| (module.clone(), target)),
                );
            }
        }
    }
    dependencies
});

/// Maps the name of each top-level item to the modules that define it.
fn index_definitions() -> BTreeMap<&'static str, Vec<&'static ModulePath>> {
    let item_regex = Regex::new(
        r"(?m)^(?:pub(?:\(\w+\))? )?(?:async )?(?:const fn|fn|struct|enum|trait|type|const|static) (\w+)",
    )
    .unwrap();
    let mut definitions = BTreeMap::<_, Vec<_>>::new();
    for (module, code) in SOURCES.iter() {
        for captures in item_regex.captures_iter(code) {
            definitions.entry(captures.get(1).unwrap().as_str()).or_default().push(module);
        }
    }
    definitions
}

/// Returns the module that defines the item at `path`, which is written in the module `importer`.
/// A re-export from a submodule is followed. `None` for a visibility such as `pub(crate)`.
fn resolve_path(
    importer: &ModulePath,
    path: &str,
    definitions: &BTreeMap<&str, Vec<&ModulePath>>,
) -> Option<ModulePath> {
    if path == "crate::" || path == "super::" {
        return None;
    }
    let mut module = importer.clone();
    for segment in path.split("::") {
        let child = [&module[..], &[segment.to_owned()]].concat();
        match segment {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            _ if SOURCES.contains_key(&child) => module = child,
            _ => {
                let mut candidates = definitions.get(segment).into_iter().flatten();
                let definer = candidates.find(|candidate| candidate.starts_with(&module));
                return Some(definer.map_or(module, |definer| definer.to_vec()));
            }
        }
    }
    Some(module)
}

/// Returns the dependencies between the children of `parent`, each with its whole subtree, and one
/// import that causes each.
fn find_sibling_dependencies(parent: &[String]) -> BTreeMap<(&'static str, &'static str), String> {
    let get_child =
        |module: &'static ModulePath| Some(module.strip_prefix(parent)?.first()?.as_str());
    let mut edges = BTreeMap::new();
    for (importer, target) in DEPENDENCIES.iter() {
        if let (Some(from), Some(to)) = (get_child(importer), get_child(target))
            && from != to
        {
            edges.insert(
                (from, to),
                format!("{} imports {}", importer.join("::"), target.join("::")),
            );
        }
    }
    edges
}

#[track_caller]
fn assert_layered(parent: &[String], layers: &[&[&str]]) {
    let find_layer = |name: &str| {
        let index = layers.iter().position(|layer| layer.contains(&name));
        index.unwrap_or_else(|| panic!("the module `{name}` is in no layer"))
    };
    let mut edges = find_sibling_dependencies(parent);
    assert!(edges.len() >= layers.len(), "too few imports were found: {edges:#?}");
    edges.retain(|(from, to), _| find_layer(from) >= find_layer(to));
    assert!(edges.is_empty(), "imports from the same or a higher layer: {edges:#?}");
}

/// Asserts that `pattern` matches the code of some module, and only of modules below `owners`.
#[track_caller]
fn assert_only_in(pattern: &str, owners: &[&str]) {
    let regex = Regex::new(pattern).unwrap();
    let matches = SOURCES
        .iter()
        .filter_map(|(module, code)| Some((module.join("::"), regex.find(code)?.as_str())));
    let (allowed, violations): (Vec<_>, Vec<_>) =
        matches.partition(|(module, _)| owners.iter().any(|owner| module.starts_with(owner)));
    assert!(!allowed.is_empty(), "`{pattern}` matches nothing in {owners:?}");
    assert!(violations.is_empty(), "only {owners:?} may contain this: {violations:#?}");
}

#[test]
fn top_level_modules_import_only_lower_layers() {
    assert_layered(&[], CRATE_LAYERS);
}

#[test]
fn engine_modules_import_only_lower_layers() {
    assert_layered(&["engine".into()], ENGINE_LAYERS);
}

#[test]
fn drivers_do_not_import_each_other() {
    let mut edges = find_sibling_dependencies(&["engine".into(), "driver".into()]);
    edges.retain(|edge, _| matches!(edge, ("pty", "json") | ("json", "pty")));
    assert!(edges.is_empty(), "{edges:#?}");
}

#[test]
fn sibling_modules_have_no_import_cycle() {
    let mut cycles = Vec::new();
    for parent in SOURCES.keys() {
        // An edge is in no cycle if nothing leads to its source, or nothing leaves its target.
        let mut edges = find_sibling_dependencies(parent);
        loop {
            let (sources, targets): (BTreeSet<_>, BTreeSet<_>) = edges.keys().copied().unzip();
            let edge_count = edges.len();
            edges.retain(|(from, to), _| targets.contains(from) && sources.contains(to));
            if edges.len() == edge_count {
                break;
            }
        }
        cycles.extend(edges.into_values());
    }
    assert!(cycles.is_empty(), "these imports form cycles: {cycles:#?}");
}

#[test]
fn os_specific_code_is_only_in_os_and_process() {
    let pattern = r"\b(unsafe |libc::|rustix::|std::os::|cfg_select!|target_os|cfg!?\((not\()?(unix|windows))";
    assert_only_in(pattern, &["os", "process"]);
}

#[test]
fn acp_sdk_is_only_in_acp_and_the_chat_client() {
    assert_only_in(r"\bagent_client_protocol\b", &["acp", "cli::chat::acp_client"]);
}

#[test]
fn engine_and_emulator_have_no_io_and_no_clock() {
    let io_modules = [
        "cli",
        "transport",
        "acp",
        "session",
        "recording",
        "permissions",
        "process",
        "workspace",
        "storage",
        "profile::lookup",
        "secrets",
        "os",
    ];
    assert_only_in(
        r"\b(tokio::|std::(fs|net|process|thread|env)\b|Instant\b|SystemTime\b)",
        &io_modules,
    );
}

#[test]
fn tool_names_are_only_in_help_text() {
    assert_only_in(r"(?i)\b(aider|claude|codex|ollama|sgpt)\b", &["cli"]);
}
