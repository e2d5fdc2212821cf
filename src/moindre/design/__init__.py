"""From a formula and data to frozen model columns, and from those to blocks of numbers."""
