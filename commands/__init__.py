"""One public function per command, each returning a typed object."""
