"""The optional language model. It runs in jobs and imports, and only ever suggests.

- `guard`: the one way to ask, and what a reply must pass. Start there.
- `server`: the client of an OpenAI-compatible server.
- `questions`: what is asked, and the schema of each answer.
- `reading`, `ledger`: one run, and the record of what has been asked.
- `conversations`, `postmortems`, `lessons`, `consolidation`: the uses.
- `proposed_facts`, `review`: where suggestions wait, and how a curator settles them.
"""
