"""What the adapter takes from DBOS's private modules, besides what it imports by name."""

from operator import attrgetter

import dbos

_NAMES = {
    "_context": "get_local_dbos_context",
    "_core": "asyncio get_func_info invoke_step start_workflow time",
    "_core.ActiveWorkflowById": "activeList add is_active",
    "_datasource.SQLAlchemyDatasource": "_check_execution _delete_checkpoints_if_owner",
    "_datasource.AsyncSQLAlchemyDatasource": "_check_execution _delete_checkpoints_if_owner",
    "_dbos": """INTERNAL_QUEUE_NAME _dbos_global_instance _dbos_global_registry asyncio
        background_jobs_thread dynamic_scheduler_loop queue_thread start_workflow
        start_workflow_async startup_recovery_thread time""",
    "_dbos.DBOS": "_destroy _executor _launch _sys_db",
    "_event_loop.BackgroundEventLoop": "submit_coroutine",
    "_outcome": "asyncio time",
    "_queue": "execute_dequeued_workflow",
    "_serialization": "deserialize_args",
    "_sys_db": "time",
    "_sys_db.SystemDatabase": """_event_recheck_interval _name_filter await_first_workflow_id
        await_first_workflow_id_async await_workflow_result await_workflow_result_async
        cancel_timed_out_workflows create create_application_version dead_letter_workflows
        delete_workflows get_event_check get_event_setup get_queue get_workflow_status
        get_workflow_status_values init_child_workflow init_workflow list_schedules
        record_get_result record_operation_result record_step_retry recv_check recv_consume
        recv_setup reenqueue_for_recovery run_notification_listener send_bulk
        set_event_from_workflow start_queued_workflows transition_delayed_workflows
        update_workflow_outcome write_stream_from_workflow""",
    "_utils.LoopAwareEvent": "wait_async",
}
SEAMS = [f"{owner}.{name}" for owner, names in _NAMES.items() for name in names.split()]


def check() -> None:
    """Before anything is patched: half an adapter would stop DBOS's threads and not replace them."""
    attrgetter(*SEAMS)(dbos)
