samples: [spring, autumn]
