"""The planner's numbers. A policy's weights say how much each kind of text counts, and these shape it within a kind.

A segment's fade is 1 now, and a half after the policy's half-life. A `PACE` is a power of the fade: above 1 the value
goes sooner, and below 1 it lasts.
"""

from acmctl.signals.outcomes import Sign

# fmt: off
HORIZON = 120_000          # tokens beyond the budget; of older text only the precious parts are looked at

# Shares of the room that the layers before have left
BRIEFING = 0.3             # what defines the task
EXCHANGES = 0.7            # the user's words, and the openings of their answers
DIALOGUE = 0.55            # those, and all else that was said
FIRST_EXCHANGE = 0.25      # of that, while later ones wait
STATE = 0.4                # each of the plan, the failures and the background tasks
RULES = 0.2
OVERSIZED = 0.5            # a request, newest step or summary that must be cut anyway; images; a ledger's evidence
BESIDE_SYSTEM = 0.25       # what is spared from system text that has to be cut
LEAST_CALL = 0.125         # a newest call of this size stays whole whatever else has to be cut
BY_ESTIMATE = 0.85         # the work, before the choice is counted exactly
BY_COUNT = 0.92            # and after
NEWEST_STEPS = 0.2
STABLE_BRIEFING = 0.25     # in stable mode, which must leave room to grow
STABLE_EXCHANGES = 0.55
STABLE_DIALOGUE = 0.23

# What was said, for each token
SPOKEN = {"reply": 1.0, "commentary": 1.5, "report": 0.25, "pasted": 0.7, "briefing": 0.2}
OTHERS_PROSE = 0.4         # what the policy's `prose` is for replies, for pasted text and reports
SPOKEN_SPANS = ((0.6, 0.5), (0.4, 0.02))  # weight and pace
FAINT = 0.05               # what is worth less than this waits until the work has had its share
DEPTH = 600                # tokens into a text after which a line counts half
ENDING = 0.5               # the least for a text's last chunk, which often says what comes next
CODE_BLOCK = 0.3           # a block of code in a reply, which is likely to stand in a file too
FILLER = 15                # tokens of commentary that only announce the call beside it

# A chunk's own value
OWN_PACE = 2
LASTING_PACE = 0.25        # of failures, ids, promises, and commands that others can see the effect of
DEED = 3.0                 # such a command, against any other
MIDDLE = 0.5               # a chunk that is neither the first nor the last of its text
LONGEST_CALL = 1.5         # chunks; a longer call is worth no more
TIE_BREAK = 1e-9           # of chunks without any value, the newer comes first
MOST_FIELDS = 3            # ids, statuses and amounts that count in one chunk
SIGNS = {Sign.EXIT: 0.5, Sign.TEST: 1.0, Sign.ERROR: 1.0, Sign.TALLY: 0.5, Sign.FRAME: 0.5}

# An excerpt of a precious text
EXCERPT_END = 20           # for its first and last chunks, falling with the square of the distance
EXCERPT_ERROR = 5

# Names in use
MENTION = {"call": 1.0, "reply": 0.6, "user": 0.6, "reasoning": 0.3}  # how strongly it foretells another use
SIGHTING = 0.05            # the same in any other kind of segment, such as a result
MENTION_CROWD = 30         # among this many names, each counts half
SIGHTING_CROWD = 60
NAME_SPANS = ((3, 6), (0.8, 1), (0.2, 0.2))  # the last steps, the task at hand, the whole run

# Lines that an edit may have to quote
LINES_IN_CHUNK = 10
UNTOUCHED_FILE = 0.1       # a file that no recent call names; one in constant use adds 1
SEARCH_HIT = 0.3           # against a file that was read
VIEW_SPANS = ((0.9, 1), (0.1, 0.3))
LONG_VIEW = 0.5            # the power of its length by which each line of a long view is less likely
SAME_VIEW = 0.8            # the share of its lines that a later view must show to replace a view
FOCUS = 3.0                # how much likelier an edit is on code that holds a name under discussion
REQUESTED_NAME = 0.5       # how much a name in the request or the plan is under discussion
DISCUSSION_PACE = 3
# fmt: on
