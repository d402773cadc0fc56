# Harper Valley's duties and reasons, as a user might describe them. The sentences are model-written.
language: en
acts:
  greeting: {speaker: agent, examples: ["Good morning, this is the bank.", "Hello, my name is Sam."]}
  offer more help: {speaker: agent, examples: ["Can I do something else for you?", "Will that be all?"]}
  closing: {speaker: agent, examples: ["Thanks for your call.", "Goodbye, enjoy your afternoon."]}
  question: {speaker: agent, examples: ["What is your account number?", "Which day do you prefer?"]}
  request: {speaker: caller, examples: ["I want to move some money.", "I need help with my card."]}
reasons:
  replace card: ["My card is gone.", "I need a new debit card."]
  transfer money: ["I want to move money to my other account.", "Can you make a transfer for me?"]
  check balance: ["How much money do I have?", "Tell me my balance, please."]
  order checks: ["I have run out of checks.", "Please send me a checkbook."]
  pay bill: ["I have a bill to pay.", "I want to make a payment to my gas company."]
  reset password: ["I forgot my password.", "I can't log in."]
  schedule appointment: ["Can I book a meeting at the branch?", "I need an appointment."]
  get branch hours: ["When are you open?", "What are the opening hours of the branch?"]
checks:
  greeted: {speaker: agent, act: greeting}
  offered more help: {speaker: agent, act: offer more help}
  closed: {speaker: agent, act: closing}
