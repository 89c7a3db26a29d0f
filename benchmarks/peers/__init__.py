"""q2-dmsel beside other programs. The drivers run under those programs' own interpreters."""
