"""How output looks to a person: wrapped, coloured, timed and grouped. Into a pipe it stays plain lines."""
