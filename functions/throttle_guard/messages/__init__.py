"""What the guard tells people: the wording of each notice, and the forms that a message takes."""
