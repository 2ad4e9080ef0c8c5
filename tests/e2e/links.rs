//! Every link in the manual leads to a page and a place that exist.

use std::fs;
use std::path::Path;

use reach_base::paths::children;

fn has_anchor(page: &str, anchor: &str) -> bool {
    let slug = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && it != '-' && it != '_', "")
    };
    page.contains(&format!("<a id=\"{anchor}\">"))
        || page.lines().any(|line| line.starts_with('#') && slug(line) == anchor)
}

#[test]
fn the_manual_has_no_dead_link() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = children(root).chain(children(&root.join("docs")));
    let (mut checked, mut dead) = (0, Vec::new());
    for page in files.filter(|it| it.extension() == Some("md".as_ref())) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let linked = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_there = fs::read_to_string(linked)
                .is_ok_and(|it| anchor.is_empty() || has_anchor(&it, anchor));
            dead.extend((!is_there).then(|| format!("{}: {link}", page.display())));
            checked += 1;
        }
    }
    assert!(checked > 100 && dead.is_empty(), "of {checked} links: {dead:#?}");
}
