//! A back end's top K against a full sort.

use crate::Device;
use crate::backend::{EXCLUDED, RankRequest, Readout, select_backend, upload_matrix};
use crate::batch::{SampledItems, SparseRows};
use crate::data::{EmbeddingRow, Item};

pub(super) fn assert_ranking_matches_full_sort(device: &Device) {
    let user_count = 131;
    let item_count = 1100;
    let width = 7;
    let mut rng = fastrand::Rng::with_seed(3);
    // Every third item has a direct score in the latent vector, after the elements for the
    // embeddings.
    let direct = SampledItems::from_rows(
        item_count,
        (0..item_count as u32).step_by(3).map(EmbeddingRow),
    );
    let latent_width = width + item_count.div_ceil(3);
    // Small integers make every sum exact, and make ties common.
    let mut random_integers = |count| {
        (0..count)
            .map(|_| f32::from(rng.i8(-9..=9)))
            .collect::<Vec<_>>()
    };
    let latent = random_integers(user_count * latent_width);
    let embeddings = random_integers(item_count * width);
    let mut offsets = random_integers(item_count);
    let mut excluded = SparseRows::default();
    offsets
        .iter_mut()
        .step_by(5)
        .for_each(|offset| *offset = f32::NEG_INFINITY);
    (0..user_count).for_each(|user| {
        excluded.push(
            (0..item_count as u32)
                .step_by(user + 1)
                .map(|item| (Item(item), EXCLUDED)),
        )
    });
    let device_embeddings = upload_matrix(embeddings.clone(), [item_count, width], &device.burn);
    let backend = select_backend(&device.burn);
    let request = RankRequest {
        readout: Readout {
            table: Some(&device_embeddings),
            direct: Some(&direct),
        },
        offsets: &offsets,
        adjustments: &excluded,
        k: 20,
    };
    let results = pollster::block_on(backend.rank(
        upload_matrix(latent.clone(), [user_count, latent_width], &device.burn),
        request,
    ))
    .unwrap();
    assert_eq!(results.len(), user_count);
    for (user, top_k) in results.into_iter().enumerate() {
        let score = |item: usize| {
            offsets[item]
                + if item.is_multiple_of(3) {
                    latent[user * latent_width + width + item / 3]
                } else {
                    0.0
                }
                + (0..width)
                    .map(|dimension| {
                        latent[user * latent_width + dimension]
                            * embeddings[item * width + dimension]
                    })
                    .sum::<f32>()
        };
        let allowed = (0..item_count).filter(|item| item % 5 != 0 && item % (user + 1) != 0);
        let mut expected: Vec<_> = allowed
            .map(|item| (Item(item as u32), score(item)))
            .collect();
        expected.sort_by(|a, b| b.1.total_cmp(&a.1));
        expected.truncate(20);
        assert_eq!(top_k, expected, "user {user}");
    }
}
