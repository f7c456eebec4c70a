"""What an unknown name might have meant. A suggestion is only ever shown, never bound."""

from htsm.core.draft import Draft
from htsm.core.names.spelling import canonical, implied_kind, unquoted
from htsm.environment.durations import seconds

MOST = 3
_HANDLES = 100


def suggest(draft: Draft, pointer: str) -> list[str]:
    """Known IDs, likeliest first."""
    from rapidfuzz.distance import OSA

    view, text = draft.seen, unquoted(pointer)[:200]
    kind = implied_kind(text, view.kinds()) or ""
    spelt_as_id = "#" in text or (text.upper().startswith(kind) and 0 < len(kind) < len(text))
    key = (text.partition("#")[2] or (text[len(kind) + 1 :] if spelt_as_id else text)).lower()
    # Without a `#` there is no telling where the kind ends, so the last part may be the key.
    last = key if "#" in text else key.replace("-", "_").rpartition("_")[2]
    scores: dict[str, float] = {}
    for guess in dict.fromkeys((key, last if any(map(str.isdigit, last)) else key)):
        for id in (*view.neighbours(kind, guess), *draft.config.trusted):
            other_kind, _, other_key = id.partition("#")
            edits = OSA.distance(guess, (other_key or id).lower(), score_cutoff=3)
            if edits <= min(2, len(guess) // 3) or (edits == 1 and other_kind == kind):
                scores.setdefault(id, edits + (0 if other_kind == kind else 0.5))
    since = draft.now - seconds(draft.config.concept_ttl)
    for handle in draft.view.names(draft.author.thread, since, _HANDLES, bound=True):
        edits = OSA.distance(canonical(text), handle.name, score_cutoff=3)
        if handle.bound and not draft.hides(handle.bound) and edits <= min(2, len(text) // 4):
            scores.setdefault(handle.bound, edits)
    if not scores and not spelt_as_id:
        scores = {id: rank for rank, id in enumerate(view.newest(kind, MOST))}
    ranked = sorted(scores, key=lambda id: (scores[id], id))
    return [id for id in ranked if "*" not in id and not ((known := draft.object(id)) and known.retired)][
        :MOST
    ]
