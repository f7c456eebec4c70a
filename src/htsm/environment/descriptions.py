"""Describing a key of the environment file where its field is declared."""

from msgspec import Meta


def doc(description: str) -> Meta:
    """For `Annotated[T, doc("…")]`. The text goes into the JSON Schema, so editors show it to users."""
    return Meta(description=description)
