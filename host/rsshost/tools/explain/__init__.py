"""Why a policy made a decision."""
