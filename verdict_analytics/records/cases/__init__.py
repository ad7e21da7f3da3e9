"""`cases` as users see it: which columns a selection has, what each is called, and the SQL that reads them."""
