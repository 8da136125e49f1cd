"""What a trace means: who said what, what each call did and how it ended, in any format."""
