"""Tells people of incidents, in chat, by email or by webhook.

`news` says how an incident stands, and `outbox` what a route is therefore owed. `storage` keeps the
outboxes. `messages` finds the words, `inert` disarms the stored ones among them, and `target` hands
them to Apprise. `casegraph.jobs.notifying` runs all this in the background of a server.
"""
