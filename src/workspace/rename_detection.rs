//! Pairs each deleted file with the created file that it was renamed to.

use std::collections::HashMap;
use std::hash::Hash;

/// One side of a possible rename. `K` is a property that a rename preserves.
pub enum RenameEndpoint<K> {
    Source(K),
    Destination(K),
}

/// Removes the pairs with equal keys from `items`, and returns them as `(source, destination)`.
pub fn extract_renames<T, K: Eq + Hash>(
    items: &mut Vec<T>,
    get_endpoint: impl Fn(&T) -> Option<RenameEndpoint<K>>,
) -> Vec<(T, T)> {
    let mut sources_by_key: HashMap<K, Vec<usize>> = HashMap::new();
    for (index, item) in items.iter().enumerate().rev() {
        if let Some(RenameEndpoint::Source(key)) = get_endpoint(item) {
            sources_by_key.entry(key).or_default().push(index);
        }
    }
    let mut slots: Vec<_> = items.drain(..).map(Some).collect();
    let mut renames = Vec::new();
    for destination_index in 0..slots.len() {
        if let Some(RenameEndpoint::Destination(key)) =
            slots[destination_index].as_ref().and_then(&get_endpoint)
            && let Some(source_index) = sources_by_key.get_mut(&key).and_then(Vec::pop)
        {
            renames.extend(slots[source_index].take().zip(slots[destination_index].take()));
        }
    }
    items.extend(slots.into_iter().flatten());
    renames
}
