"""The HTTP service: a JSON API for programs, and a consultation page for people.

The service is stateless. Each request carries its whole case, and nothing of it is kept.
"""
