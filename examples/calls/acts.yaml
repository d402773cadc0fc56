# A starter for service calls. Copy it, delete what you do not need, and add what your own calls say.
#
#   earwise predict acts.yaml calls/ --report report.html
#
# The sentences are model-written.
language: en

acts:
  greeting:
    speaker: agent
    examples:
      - Good morning, this is customer service.
      - Hello, you have reached the company, my name is Sam.
      - Thank you for calling us, this is Chris speaking.
  offer help:
    speaker: agent
    examples: ["How can I help you today?", "What may I do for you?"]
  request:
    speaker: caller
    examples:
      - I would like to change something on my account.
      - I need help with a problem.
      - I am calling about my order.
      - I need a new one.
  verify identity:
    speaker: agent
    examples:
      - Can you confirm your full name and date of birth?
      - For security, what is your account number?
  ask for details:
    speaker: agent
    examples: ["What is your phone number?", "Which one do you mean?", "What date would suit you?"]
  ask to hold:
    speaker: agent
    examples: ["Please hold for a moment.", "Give me a second while I check."]
  apology:
    speaker: agent
    examples: ["I am sorry for the trouble.", "I do apologise."]
  resolution:
    speaker: agent
    examples: ["That is done for you now.", "It has been sent to you.", "I have booked that for you."]
  complaint:
    speaker: caller
    examples: ["I am very unhappy with this service.", "Let me talk to your supervisor."]
  offer more help:
    speaker: agent
    examples: ["Is there anything else I can do for you?", "Do you need anything else today?"]
  thanks:
    examples: ["Thank you so much.", "Thanks."]
  closing:
    speaker: agent
    examples: ["Thanks for your call, have a good day.", "Goodbye, and take care."]

reasons:
  pay a bill: ["I want to pay my bill.", "I need to make a payment."]
  question a charge: ["I was charged twice.", "There is a charge that I don't recognise.", "Why is my bill so high?"]
  refund or return: ["I want my money back.", "I would like to return an item."]
  check a balance: ["What is my balance?", "How much money is in my account?"]
  transfer money: ["I want to move money to another account.", "I need to make a transfer."]
  lost card: ["I have lost my card.", "My credit card was stolen.", "I need a replacement card."]
  sign-in trouble: ["I forgot my password.", "I can't log in.", "My password needs to be reset."]
  appointment: ["I would like to book an appointment.", "Can I move my appointment?"]
  opening hours: ["What are your opening hours?", "When does the branch close?"]
  order status: ["Where is my order?", "My parcel has not arrived."]
  change details: ["I have moved and need to update my address.", "I want to change my phone number."]
  cancel: ["I want to cancel my subscription.", "Please close my account."]
  technical problem: ["My internet is not working.", "The app keeps crashing."]

checks:
  greeted: {speaker: agent, act: greeting}
  offered help: {speaker: agent, act: offer help}
  offered more help: {speaker: agent, act: offer more help}
  closed politely: {speaker: agent, act: closing}
