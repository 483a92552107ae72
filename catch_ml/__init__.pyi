from .core.amplicons import Amplicons as Amplicons
from .core.errors import CatchError as CatchError
from .core.errors import CatchWarning as CatchWarning
from .ensemble.model import Model as Model
from .ensemble.training.estimators import PearsonSVC as PearsonSVC
from .ensemble.training.estimators import PearsonVII as PearsonVII
from .simulation.study import simulate as simulate
from .workflows.contaminants import find_contaminants as find_contaminants
from .workflows.evaluate_chimeras import evaluate_chimeras as evaluate_chimeras
from .workflows.evaluate_clusters import evaluate_clusters as evaluate_clusters
from .workflows.evaluate_mock import evaluate_mock as evaluate_mock
from .workflows.infer import infer as infer
from .workflows.infer import sweep as sweep
from .workflows.inputs import read_study as read_study
from .workflows.predict import Prediction as Prediction
from .workflows.predict import predict as predict
from .workflows.prepare import prepare as prepare
from .workflows.run import run as run
from .workflows.train import features as features
from .workflows.train import train as train

__version__: str
