# What is said in service calls of any trade. The sentences are model-written.
# A built model holds these beside the user's examples. They are the rivals that an example must beat, they
# lend their place in the call to the acts that resemble them, and they tell the agent from the caller.
language: en
acts:
  hello:
    place: start
    examples: [Hello., Hi., Hi there., Good morning., Good afternoon., Good evening., Morning., Afternoon.,
      "Hello, can you hear me?"]
  name the business:
    speaker: agent
    place: start
    examples:
      - Hello, this is Northfield Insurance.
      - Good morning, you have reached customer service.
      - Welcome to Lakeside Savings Bank.
      - Thank you for calling.
      - Thanks for calling.
      - Welcome to.
      - You have reached.
      - You're through to.
      - This is the bank.
      - This is customer service.
      - Thank you for calling Metro Energy.
      - Hi, you're through to the support team.
      - Good afternoon, Riverside Clinic.
      - Thanks for calling the help desk, this is Maria.
      - Hello, this is the front office, my name is Tom.
      - Hi, this is Green Hill Credit Union.
      - Hello, this is National Telecom, my name is Laura.
  give a name:
    place: start
    examples: [My name is Alex., My name is Susan Clark., This is Peter speaking., You're speaking with Anna.,
      "Hi, my name is Daniel Moore.", "Hello, it's Karen here.", My name is John., My name is Mary.,
      "Hello, my name is Linda.", This is David., Ben speaking., Julia speaking.]
  offer help:
    speaker: agent
    place: start
    examples: ["How can I help you?", "How may I help you today?", "What can I do for you?",
      "How may I assist you?", "What can I help you with today?", "What are you calling about?",
      "How can I help?", "What can I help you with?", "What seems to be the trouble?", "How may I be of assistance?",
      "How may I direct your call?", "What can we do for you?"]
  ask how they are:
    examples: ["How are you today?", "How is your day going?", "I'm fine, thanks, and you?"]
  mention the recording:
    speaker: agent
    examples: [This call may be recorded for quality and training purposes., Our calls are monitored.]
  state a need:  # matching.py knows this group by its name.
    speaker: caller
    examples:
      - I would like to make a change.
      - I need a new one.
      - I have a question about my account.
      - I'm calling because I have a problem.
      - I was wondering if you could help me with something.
      - I need some help, please.
      - I want to order something.
      - Could you send me one?
      - I'd like to check something.
      - Can you tell me about that?
      - I can't get it to work.
      - I lost mine.
      - I need to book something.
      - I would like to pay.
  agree to help:
    speaker: agent
    examples: ["Sure, I can help you with that.", I'd be happy to help with that., I can do that for you.,
      "Sure, can help you with that.", I can help with that.,
      Let me take care of that., "No problem, we can sort that out."]
  ask who it is:
    speaker: agent
    examples: ["Can I have your name, please?", "What is your date of birth?", "Who am I speaking with?",
      "Could you confirm your account number?", I need to ask you some security questions.,
      "What are the last four digits of your card?"]
  ask for details:
    speaker: agent
    examples: ["What is your address?", "What's the best phone number for you?", "What is the amount?",
      "Which one would you like?", "What day works for you?", "What time would you like?",
      "Which account is that for?", "What is the name of the company?", "Do you have the order number?",
      "When did that happen?", "How much would you like?", "And your email address?"]
  give details:
    speaker: caller
    examples: [My address is twelve Park Road., My number is five five five one two three four.,
      It's the second one., The amount is fifty dollars., "Next Monday, please.", At three thirty.,
      My account., The name is Johnson., It's in Springfield., My date of birth is the fourth of May.,
      The company is called Acme., From my main account.]
  read numbers:
    examples: [Four seven two., Nine one six three eight., Zero., Twenty five., A hundred and ten dollars.]
  ask to repeat:
    examples: ["Could you repeat that, please?", "Sorry, what was that?", "Can you spell that for me?",
      I didn't catch that.]
  read back:
    speaker: agent
    examples: ["Just to confirm, that is the right one?", "Is that correct?", Let me read that back to you.]
  ask to wait:
    speaker: agent
    examples: ["One moment, please.", Let me look that up for you., "May I put you on hold?", Bear with me.,
      Just a second., Thank you for holding., Thank you for waiting., Thanks for your patience.]
  give the outcome:
    speaker: agent
    examples: [That has been done for you., We will send it to your address., Your request has been processed.,
      You're all set., You should receive it in five business days., Your total is forty dollars.,
      I have sent you a link., You are booked for Friday at ten., Our hours are nine to five.,
      The payment has gone through., Your account shows two hundred dollars.]
  pass the call on:
    speaker: agent
    examples: [I'll put you through to a colleague., Let me transfer you to the right department.,
      Someone will call you back.]
  apologise:
    examples: [I'm sorry about that., I apologise for the inconvenience., I'm sorry to hear that., Sorry.]
  complain:
    speaker: caller
    examples: [This is not acceptable., I have been waiting for weeks., I want to speak to a manager.]
  acknowledge:
    examples: [Okay., All right., I see., Mm hmm., Um., Uh., Great., Perfect., Got it., So., And., Oh.]
  agree:
    examples: [Yes., Yeah., "Yes, please.", That's right., That's correct., Sure., That works for me.]
  refuse:
    examples: [No., Nope., "No, that's wrong.", I don't know., I don't think so.]
  thank:
    examples: [Thank you., Thanks a lot., Thank you very much., I appreciate it.]
  thank for the help:
    speaker: caller
    examples: [Thanks for your help., You've been very helpful.]
  accept thanks:
    speaker: agent
    examples: [You're welcome., My pleasure., No problem at all.]
  offer more help:
    speaker: agent
    place: end
    examples: ["Is there anything else I can help you with?", "Anything else?", "Will that be all for today?",
      "Can I do anything else for you today?", "Do you have any other questions?",
      "Was there something else you needed?", "Can I help you with anything else?", "What else can I do for you?",
      "Anything else today?", "Is that everything?", "Is there anything more that you need?"]
  need nothing more:
    speaker: caller
    place: end
    examples: ["No, that's all.", "No, thank you.", That's everything for today., That's all I needed.,
      "No, that will be it.", I think that will be all for today., "Nothing else, thanks.", "No, I'm good."]
  close the call:
    speaker: agent
    place: end
    examples: [Thank you for calling., "Thanks for calling, have a nice day.", "Thank you for your call, goodbye.",
      Thank you for choosing us., Thank you for your business., Thanks for being our customer., Have a nice day.,
      Have a good day., Enjoy the rest of your day., Take care., Have a great weekend.,
      "Thank you, bye.", Goodbye., Bye bye., Bye now., Thanks for your call., Thanks for calling.,
      Enjoy your afternoon., Have a good evening.]
  take leave:
    speaker: caller
    place: end
    examples: [You too., "Thanks, you too.", Same to you., "You as well, bye.", Have a nice day., Goodbye.,
      Bye bye., "Thank you, bye."]
