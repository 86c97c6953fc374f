"""The rule book of delivery. All of it is pure: it is given the time and the facts."""
