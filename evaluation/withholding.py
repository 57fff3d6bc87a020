"""Takes measurements off sale, to see what a trained pair loses without them.

The desk refuses the orders, so this holds for every observer. One that orders in turns sees them
as unavailable, and may pick something else. A safety rule still orders what it makes mandatory.
"""

from collections.abc import Iterable
from dataclasses import replace

from lookout.envs.safety import Mandatory
from lookout.envs.terms import Terms


def withholding(terms: Terms, names: Iterable[str]) -> Terms:
    """The terms to evaluate on. A feature's name stands for every measurement that reveals it."""
    catalogue = terms.catalogue
    named = {catalogue.measurement_names[i] for name in names for i in catalogue.named(name)}
    return replace(terms, withheld=terms.withheld | named)


def still_mandatory(terms: Terms) -> list[str]:
    """The withheld measurements that a safety rule goes on ordering, and paying for."""
    catalogue = terms.catalogue
    mandatory = {
        catalogue.measurement_names[catalogue.measurement_index(rule.measurement)]
        for rule in terms.safety_rules
        if isinstance(rule, Mandatory)
    }
    return sorted(mandatory & terms.withheld)
