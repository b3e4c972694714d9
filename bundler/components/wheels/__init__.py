"""The connected side of the component for Python packages: plans wheels, builds sdists, and checks the downloads.

Read plan.py first; problem.py turns the request into the solver's input. Only build*.py and torch_extension.py run a
package's code, and only when the user asked for a build. confirm.py checks the plan against the downloaded wheels.
"""
