//! Writes a manifest that needs no other file and no `--set`.

use serde_json::{Map, Value, json};

use crate::Spec;

/// The `spec` that plans exactly `cells`. What they share is written once, since a committee is
/// long.
pub(crate) fn spec_of(cells: &[Spec]) -> Value {
    let mut cases: Vec<Value> = cells.iter().map(|cell| json!(cell)).collect();
    let mut spec = take_shared(&mut cases.iter_mut().collect::<Vec<_>>());
    if cases.len() > 1 {
        spec.insert("cases".into(), cases.into());
    }
    spec.into()
}

/// Moves out of the `objects` every field that is the same in all of them.
fn take_shared(objects: &mut [&mut Value]) -> Map<String, Value> {
    let first = objects.first().and_then(|first| first.as_object());
    let names: Vec<String> = first.into_iter().flat_map(Map::keys).cloned().collect();
    let mut shared = Map::new();
    for name in names {
        if objects.iter().all(|it| it[&name] == objects[0][&name]) {
            shared.insert(name.clone(), objects[0][&name].clone());
            for fields in objects.iter_mut().filter_map(|it| it.as_object_mut()) {
                fields.shift_remove(&name);
            }
        } else if name != "settings" && objects.iter().all(|it| it[&name].is_object()) {
            // `settings` is not split, because merging would reorder what goes to the image.
            let inner = take_shared(
                &mut objects
                    .iter_mut()
                    .map(|it| &mut it[&name])
                    .collect::<Vec<_>>(),
            );
            if !inner.is_empty() {
                shared.insert(name, inner.into());
            }
        }
    }
    shared
}
