"""Short, readable and unique names for features."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import md5

_PREFIX = re.compile(r"^(?:[A-Za-z]{1,2}__|D_\d+__|__|[dkpcofgs]:)")
_VAGUE = re.compile(
    r"$|uncultured|unclassified|unidentified|unknown|unassigned|ambiguous|incertae"
    r"|(?:\w+[ _])?metagenome$|(?:sp\.?|na|other)$",
    re.IGNORECASE,
)
_LONGEST_ID = 24


def taxon_labels(feature_ids: Sequence[str], lineages: Sequence[str]) -> list[str]:
    """Name each feature by its last informative rank, adding as little as makes the name unique."""
    if not any(lineages) and max(map(len, feature_ids)) <= _LONGEST_ID:
        return list(feature_ids)
    options = [_candidates(name, lineage) for name, lineage in zip(feature_ids, lineages)]
    labels = [candidates.pop(0) for candidates in options]
    while True:
        uses = Counter(labels)
        shared = [index for index, label in enumerate(labels) if uses[label] > 1 and options[index]]
        if not shared:
            return labels
        for index in shared:
            labels[index] = options[index].pop(0)


def rank_names(lineage: str) -> list[str]:
    """Return a lineage's names without their prefixes, with "" for a rank that says nothing."""
    return ["" if _VAGUE.match(name := _PREFIX.sub("", rank)) else name for rank in lineage.split("; ")]


def _candidates(feature_id: str, lineage: str) -> list[str]:
    """List ever longer labels. The last is the ID, which is unique."""
    names = [_PREFIX.sub("", rank) for rank in lineage.split("; ")]
    informative = [index for index, name in enumerate(names) if not _VAGUE.match(name)]
    tag = _short_id(feature_id)
    if not informative:
        return [tag.split(";__")[0], feature_id]
    *above, last = informative
    label = names[last]
    if above and label[0].islower():  # a species epithet
        label = f"{names[above[-1]]} {label}"
    if re.split(r"\s*[;|]\s*", feature_id)[0] != lineage.split("; ")[0]:
        return [label, f"{label} ({tag})", feature_id]
    # The feature is a whole taxon, and its ID is the lineage.
    if last < len(names) - 1:
        ending = lineage.split("; ", last + 1)[-1]
        return [f"{label} ({names[-1] or 'unclassified'})", f"{label} ({ending})", feature_id]
    return [label, *(f"{label} ({names[parent]})" for parent in above[-1:]), feature_id]


def _short_id(feature_id: str) -> str:
    """Shorten a hash to its start, and a sequence to the start of the hash that QIIME 2 would give it."""
    if len(feature_id) > _LONGEST_ID and re.fullmatch(r"[ACGTUN]+", feature_id):
        return md5(feature_id.encode(), usedforsecurity=False).hexdigest()[:8]
    return feature_id[:8] if re.fullmatch(r"[0-9a-f]{32,}", feature_id) else feature_id
