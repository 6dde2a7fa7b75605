from .catalog import FORMATS as FORMATS
from .keys import number_in as number_in
from .native import read_run as read_run
from .reading import ProposalsByImage as ProposalsByImage
from .reading import read_proposals as read_proposals
