use std::collections::BTreeMap;

use super::*;
use crate::base::Result;

#[test]
fn the_ladder_is_a_fixed_order_and_an_unmade_check_counts_as_failed() {
    let tier = |has_patch, [edit_outcome, lint_outcome, test_outcome]: [Option<bool>; 3]| {
        ladder::tier(has_patch, Checks { edit_outcome, lint_outcome, test_outcome })
    };
    let (yes, no) = (Some(true), Some(false));
    let outcomes = [[yes, yes, yes], [yes, yes, None], [no, yes, yes], [yes, None, yes], [None, no, yes]];
    assert_eq!(outcomes.map(|outcomes| tier(true, outcomes)), [1, 2, 3, 4, 5]);
    assert_eq!(tier(false, [yes; 3]), 6);
    assert_eq!((ladder::best([4, 2, 2, 5]), ladder::best([6, 6]), ladder::best([])), (Some(1), Some(0), None));
}

/// aider also drops library code under `test` and `testing`, which none of these patches has.
#[test]
fn dropping_test_edits_gives_the_patches_that_aider_submitted() {
    let Some(folder) = crate::dev::shared_data("attempts") else { return };
    let read = |name: &str| -> BTreeMap<String, String> {
        let content = crate::base::decode::gunzip(fs_err::read(folder.join(name)).unwrap()).unwrap();
        let answers = serde_json::Deserializer::from_slice(&content).into_iter::<crate::task::Answer>();
        answers.map(Result::unwrap).map(|answer| (answer.instance_id, answer.patch.to_string())).collect()
    };
    let (chosen, submitted) = (read("aider_lite_original_shape.jsonl.gz"), read("aider_lite_all_preds.jsonl.gz"));
    let differing = chosen.iter().filter(|(id, patch)| drop_test_edits(patch).0 != submitted[*id]);
    assert_eq!(Vec::from_iter(differing.map(|(id, _)| id)), [""; 0]);
    assert_eq!(chosen.iter().filter(|(id, patch)| **patch != submitted[*id]).count(), 35);
}
