"""Decision models as data: both document formats, read into one immutable type that holds FEEL as text."""
