//! Holds the crate's modules to the direction of imports that `lib.rs` describes.

#![allow(clippy::unwrap_used)]

use std::{
    fs,
    path::{Path, PathBuf},
};

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    entries(path)
        .iter()
        .flat_map(|entry| files_under(entry))
        .collect()
}

/// The names that follow `prefix` in `code`. In `a::{b::{c, d}, e}`, `b` and `e` follow `a::`.
fn names_after<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let mut paths = Vec::new();
    for (at, _) in code.match_indices(prefix) {
        let rest = &code[at + prefix.len()..];
        paths.push(rest);
        let mut depth = 0;
        for (at, character) in rest.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                paths.push(rest[at + 1..].trim_start());
            }
        }
    }
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    paths
        .iter()
        .filter_map(|path| path.split(is_separator).next())
        .filter(|name| !name.is_empty())
        .collect()
}

fn assert_imports_only(folder: &Path, layers: &[&str], family: Option<&str>) {
    for file in files_under(folder) {
        let code = fs::read_to_string(&file).unwrap();
        for layer in names_after(&code, "crate::") {
            assert!(layers.contains(&layer), "{file:?} imports `crate::{layer}`");
        }
        if let Some(family) = family {
            for other in names_after(&code, "protocols::") {
                assert_eq!(other, family, "{file:?} imports from outside its family");
            }
        }
        // A relative path could leave the folder unnoticed.
        let parents_names = names_after(&code, "super::");
        let is_root = file == folder.join("mod.rs");
        let may_leave = parents_names.contains(&"super") || (is_root && !parents_names.is_empty());
        assert!(!may_leave, "{file:?} should use a path from `crate`");
    }
}

#[test]
fn imports_point_towards_the_core_and_no_family_knows_another() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_imports_only(&source.join("core"), &["core"], None);
    assert_imports_only(&source.join("parts"), &["core", "parts"], None);
    assert_imports_only(
        &source.join("byzantine"),
        &["core", "parts", "protocols"],
        Some("create_correct"),
    );
    for folder in entries(&source.join("protocols")) {
        if folder.is_dir() {
            let family = folder.file_name().unwrap().to_str();
            assert_imports_only(&folder, &["core", "parts", "protocols"], family);
        }
    }
}

#[test]
fn nested_and_inline_paths_are_both_seen() {
    let code = "use a::{b::{c, d},\n e,\n}; fn f(g: a::H) { i::j }";
    assert_eq!(names_after(code, "a::"), ["b", "e", "H"]);
}
