"""Downloads what the rehearsed job asks for, on its behalf, and turns that into adjustments of the plan.

    the job, with no network -> bundler.replay's hook -> observer.py -> mailbox.py -> recorder.py -> the downloader

Read recorder.py first. Invariants: all that decides what may leave this host is in rules.py, outside the sandbox. Of a
request, only its method and its URL arrive here. No secret in a URL is shown or written down.
"""
