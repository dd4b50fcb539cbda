//! The manual holds together: its programs are doctests, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The languages of the blocks that are not Rust. rustdoc takes a block without one for Rust.
const OTHER_LANGUAGES: [&str; 7] = ["console", "ini", "json", "sh", "sql", "text", "toml"];

struct Page {
    /// From the repository's root.
    path: String,
    /// The lines outside code blocks.
    prose: Vec<String>,
    /// What follows each opening fence.
    blocks: Vec<String>,
}

impl Page {
    fn read(path: &str) -> Self {
        let (mut prose, mut blocks, mut is_in_block) = (Vec::new(), Vec::new(), false);
        for line in fs::read_to_string(Path::new(ROOT).join(path)).unwrap().lines() {
            match line.trim_start().strip_prefix("```") {
                Some(info) => {
                    blocks.extend((!is_in_block).then(|| info.to_owned()));
                    is_in_block = !is_in_block;
                }
                None if is_in_block => {}
                None => prose.push(line.to_owned()),
            }
        }
        Self { path: path.to_owned(), prose, blocks }
    }

    fn rust_blocks(&self) -> impl Iterator<Item = &String> {
        self.blocks.iter().filter(|info| !OTHER_LANGUAGES.contains(&info.as_str()))
    }

    /// The targets of its links and images, but for those on the web.
    fn links(&self) -> impl Iterator<Item = &str> {
        let tails = self.prose.iter().flat_map(|line| line.split("](").skip(1));
        tails.filter_map(|tail| Some(tail.split_once(')')?.0)).filter(|to| !to.contains("://"))
    }

    /// As GitHub makes them from headings, where a repeated one gets a number.
    fn anchors(&self) -> Vec<String> {
        let (mut plain, mut anchors) = (Vec::new(), Vec::new());
        for line in self.prose.iter().filter(|line| line.starts_with('#')) {
            let mut anchor = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            anchor.retain(|sign| sign.is_alphanumeric() || "-_".contains(sign));
            anchors.push(match plain.iter().filter(|&earlier| *earlier == anchor).count() {
                0 => anchor.clone(),
                repeats => format!("{anchor}-{repeats}"),
            });
            plain.push(anchor);
        }
        anchors
    }

    fn leads_somewhere(&self, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let mut path = PathBuf::from(&self.path);
        if !file.is_empty() {
            path.set_file_name(file);
        }
        let has_anchor = || Self::read(path.to_str().unwrap()).anchors().contains(&anchor.into());
        Path::new(ROOT).join(&path).exists() && (anchor.is_empty() || has_anchor())
    }
}

fn docs() -> Vec<Page> {
    let files = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let paths = names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}"));
    let pages = Vec::from_iter(paths.map(|path| Page::read(&path)));
    assert!(!pages.is_empty());
    pages
}

fn all_pages() -> Vec<Page> {
    docs().into_iter().chain(["README.md", "CHANGELOG.md"].map(Page::read)).collect()
}

#[test]
fn every_page_with_rust_is_among_the_doctests() {
    let (_, listed) = include_str!("../src/lib.rs").split_once("mod manual {").unwrap();
    let is_missing = |page: &Page| {
        page.rust_blocks().next().is_some() && !listed.contains(&format!("\"../{}\"", page.path))
    };
    let missing = Vec::from_iter(all_pages().into_iter().filter(is_missing).map(|page| page.path));
    assert_eq!(missing, [""; 0], "add these to `mod manual` in src/lib.rs");
}

#[test]
fn every_block_of_rust_is_compiled() {
    for page in all_pages() {
        for info in page.rust_blocks() {
            let is_compiled = ["rust", "rust,no_run", "rust,standalone_crate"].contains(&&**info);
            assert!(is_compiled, "{} has a block marked {info:?}", page.path);
        }
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::read("README.md");
    let paths = docs().into_iter().map(|page| page.path);
    let missing = Vec::from_iter(paths.filter(|path| !readme.links().any(|link| link == path)));
    assert_eq!(missing, [""; 0]);
}

#[test]
fn no_link_or_anchor_is_dead() {
    let mut dead = Vec::new();
    for page in all_pages() {
        let links = page.links().filter(|link| !page.leads_somewhere(link));
        dead.extend(links.map(|link| format!("{}: {link}", page.path)));
    }
    assert_eq!(dead, [""; 0]);
}
