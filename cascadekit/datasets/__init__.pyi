from .dataset import Dataset as Dataset
from .opening import is_dataset as is_dataset
from .opening import read_dataset as read_dataset
