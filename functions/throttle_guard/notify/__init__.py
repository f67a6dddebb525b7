"""Tells people: the notifier decides who hears what and when, `wording` says it, and the publisher sends it."""
