userPrefix: ""
