"""Where rows live: columns, tables, files and the source that reduces them."""
