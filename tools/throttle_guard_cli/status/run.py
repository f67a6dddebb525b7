"""Reads every place, and answers for one or for several."""

from throttle_guard_cli.output import Answer
from throttle_guard_cli.places import Places
from throttle_guard_cli.status import details, overview
from throttle_guard_cli.status.reading import read_status


def status(places: Places) -> Answer:
    found = places.each(read_status, "Asking the guards")
    found = dict(sorted(found.items(), key=lambda pair: overview.badness(pair[1]), reverse=True))
    lines = overview.lines(places, found) if places.are_several else details.lines(*next(iter(found.items())))
    documents = {place: details.document(place, each) for place, each in found.items()}
    needs_attention = any(each.needs_attention for each in found.values())
    return places.answer(documents, overview.totals(found.values()), list(lines), needs_attention)
