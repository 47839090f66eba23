"""Makes a session whose variables are restored or initialized."""

import dataclasses
from typing import Any

from anygpu._printable import printable
from anygpu.tf1._graph.building import Function
from anygpu.tf1._graph.graph import add_to_collection, get_collection
from anygpu.tf1._graph.session import Session
from anygpu.tf1._training import checkpoints


def the_only(arg_name: str, collection_key: str, default_constructor: Function) -> Any:
    """Returns the collection's one item. If there is none, it makes one and adds it."""
    if len(found := get_collection(collection_key)) > 1:
        raise RuntimeError(f'the collection "{collection_key}" has several items; pass {arg_name}=')
    if not found and (made := default_constructor()) is not None:
        add_to_collection(collection_key, made)
    return next(iter(get_collection(collection_key)), None)


def _check_ready(session: Session, report: Any, stage: str) -> None:
    """Raises an error if the tensor `report` lists any uninitialized variables."""
    names = None if report is None else session.run(report)
    if names is not None and names.dtype == object and names.size:
        raise RuntimeError(f"{stage}, these are not initialized: {printable(b', '.join(names))}")


@dataclasses.dataclass
class SessionManager:
    """No other process writes checkpoints, so it never waits for one."""

    local_init_op: Any = None
    ready_op: Any = None
    ready_for_local_init_op: Any = None
    graph: Any = None
    recovery_wait_secs: float = 30

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Any = None,
    ) -> Session:
        if checkpoint_dir and checkpoint_filename_with_path:
            raise ValueError("give a checkpoint_dir or a checkpoint_filename_with_path, not both")
        session = Session(master, self.graph, config)
        state = saver and checkpoint_dir and checkpoints.get_checkpoint_state(checkpoint_dir)
        if path := saver and (
            checkpoint_filename_with_path or (state and state.model_checkpoint_path)
        ):
            saver.restore(session, path)
            saver.recover_last_checkpoints(state.all_model_checkpoint_paths if state else [])
        elif init_op is None and not init_fn and self.local_init_op is None:
            raise RuntimeError("there is no checkpoint, and neither an init_op nor an init_fn")
        else:
            session.run([init_op], init_feed_dict)
            if init_fn:
                init_fn(session)
        _check_ready(session, self.ready_for_local_init_op, "before the local initializers")
        session.run([self.local_init_op])
        _check_ready(session, self.ready_op, "after all initializers")
        return session
