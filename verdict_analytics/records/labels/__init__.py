"""Labels: what users learn later or elsewhere about a case, stored in the archive and joined on a key."""
