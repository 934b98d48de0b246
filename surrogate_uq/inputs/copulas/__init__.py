"""The families of copulas, as users state them or as data suggest them."""
